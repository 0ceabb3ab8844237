package securitycenter

import (
	"sync"
	"time"
)

// A limiter lets so many requests through in each second.
type limiter struct {
	perSecond int

	mu     sync.Mutex
	second int64
	used   int
}

func (l *limiter) Allow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now().Unix(); now != l.second {
		l.second, l.used = now, 0
	}
	l.used++
	return l.used <= l.perSecond
}
