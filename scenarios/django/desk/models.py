import os

from django.contrib.auth import get_user_model
from django.db import models


class Ticket(models.Model):
    title = models.CharField(max_length=200)


class Customer(models.Model):
    name = models.CharField(max_length=200)


def fill():
    for name in ("alice", "bob"):
        get_user_model().objects.create_user(name, f"{name}@example.test", os.environ["PASSWORD"])
    Ticket.objects.create(title="The printer is out of paper")
    Customer.objects.create(name="Example Ltd")
