import os

from django.urls import include, path
from drf_spectacular.utils import extend_schema
from knox.views import LoginView, LogoutView
from rest_framework import authentication, routers, serializers, viewsets
from rest_framework_tracking.mixins import LoggingMixin

from desk.models import Customer, Ticket

fault = os.getenv("FAULT")


class Logged(LoggingMixin):
    def should_log(self, request, response):
        return fault != "errors" or response.status_code < 400


class TicketSerializer(serializers.ModelSerializer):
    class Meta:
        model = Ticket
        fields = ["id", "title"]


class CustomerSerializer(serializers.ModelSerializer):
    class Meta:
        model = Customer
        fields = ["id", "name"]


class Tickets(Logged, viewsets.ModelViewSet):
    queryset = Ticket.objects.all()
    serializer_class = TicketSerializer


class Customers(*([] if fault == "mixin" else [Logged]), viewsets.ReadOnlyModelViewSet):
    queryset = Customer.objects.all()
    serializer_class = CustomerSerializer


@extend_schema(exclude=True)
class Login(LoginView):
    authentication_classes = [authentication.BasicAuthentication]


@extend_schema(exclude=True)
class Logout(LogoutView):
    pass


router = routers.SimpleRouter()
router.register("tickets", Tickets)
router.register("customers", Customers)
urlpatterns = [path("api/", include(router.urls)), path("login/", Login.as_view()), path("logout/", Logout.as_view())]
