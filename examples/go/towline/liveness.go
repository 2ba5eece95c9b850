package towline

import (
	"errors"
	"time"
)

var (
	errSilent  = errors.New("the server did not answer a ping")
	errStalled = errors.New("frames are not getting through")
)

// liveness decides when one attachment is pinged, and when it has failed.
type liveness struct {
	timers   timers
	patience time.Duration // multiplies the time-outs, since failures may mean a slow path

	ping    uint32 // the latest ping's number
	pong    uint32 // the latest ping that was answered
	pingDue bool
	proven  bool // it has moved a frame, or answered a ping after its first

	pinged    time.Time // when the ping that awaits life was due; zero if there is none
	lastLife  time.Time
	lastMoved time.Time // when a frame last got through, or none was outstanding
	lastCheck time.Time
	lastSent  time.Time
}

func newLiveness(t timers, failures int, now time.Time) liveness {
	l := liveness{timers: t, patience: 1 << min(failures, 3), lastLife: now, lastMoved: now, lastCheck: now}
	l.askPing(now)
	return l
}

func (l *liveness) askPing(now time.Time) {
	l.ping++
	l.pingDue, l.pinged = true, now
}

// takePing gives the number of the ping to send, or 0.
func (l *liveness) takePing() uint32 {
	if !l.pingDue {
		return 0
	}
	l.pingDue = false
	return l.ping
}

// observe notes a batch, and reports whether it showed life.
func (l *liveness) observe(now time.Time, advanced bool, pong uint32) bool {
	answered := pong == l.ping && pong > l.pong
	if !advanced && !answered {
		return false
	}
	if advanced {
		l.lastMoved = now
	}
	if answered {
		l.pong = pong
	}
	l.proven = l.proven || advanced || pong > 1
	l.lastLife, l.pinged = now, time.Time{}
	return true
}

// check is called at every tick. It asks for a ping if one is due, and fails if the attachment has.
func (l *liveness) check(now time.Time, awaiting, outstanding bool) error {
	// Round(0) selects the wall clock, which unlike the monotonic one runs while the machine sleeps.
	slept := now.Round(0).Sub(l.lastCheck.Round(0)) > l.timers.tick()+l.timers.pingTimeout/2
	l.lastCheck = now
	if slept || !outstanding {
		l.lastMoved = now
	}
	quiet := l.timers.heartbeat / 2
	if awaiting { // LIV-2
		quiet = min(quiet, l.timers.pingAfter)
	}
	switch {
	case slept: // LIV-5
		l.askPing(now)
	case !l.pinged.IsZero() && now.Sub(l.pinged) > l.patience*l.timers.pingTimeout: // LIV-3
		return errSilent
	case now.Sub(l.lastMoved) > l.patience*4*l.timers.resend: // LIV-4
		return errStalled
	case l.pinged.IsZero() && now.Sub(l.lastLife) >= quiet:
		l.askPing(now)
	}
	return nil
}
