package towline

import (
	"time"

	pb "towline/sdk/gen/towline/v1"
)

// overhead is what a frame or a message weighs beyond its content.
const overhead = 32

func weight(f *pb.Frame) int {
	return overhead + len(f.GetMessage()) + len(f.GetFragment()) + len(f.GetOpen().GetKind()) + len(f.GetEnd().GetMessage())
}

// usable reports whether the limits and timers that this client relies on reach their floors.
func usable(l *pb.Limits, t *pb.Timers) bool {
	return l.GetMaxBatchBytes() >= 2048 && l.GetWindowBytes() >= 2048 && l.GetMaxMessageBytes() >= 1024 &&
		l.GetMaxChannels() >= 4 && l.GetInitialCreditBytes() >= 64 &&
		t.GetResendMs() >= 10 && t.GetPingAfterMs() >= 10 && t.GetPingTimeoutMs() >= 50 &&
		t.GetHeartbeatMs() >= 50 && t.GetResumeWindowMs() >= 500
}

type timers struct {
	resend, pingAfter, pingTimeout, heartbeat, resumeWindow time.Duration
}

func newTimers(t *pb.Timers) timers {
	ms := func(n uint32) time.Duration { return time.Duration(n) * time.Millisecond }
	return timers{
		resend:       ms(t.ResendMs),
		pingAfter:    ms(t.PingAfterMs),
		pingTimeout:  ms(t.PingTimeoutMs),
		heartbeat:    ms(t.HeartbeatMs),
		resumeWindow: ms(t.ResumeWindowMs),
	}
}

// tick is how often the timers are looked at.
func (t timers) tick() time.Duration {
	return min(t.resend, t.pingAfter, t.pingTimeout, t.heartbeat) / 4
}

// A repeater is the timer of SES-12. Its zero value is due at once.
type repeater struct {
	next time.Time
	wait time.Duration
}

// due reports whether it is time to send, and if so starts the next, longer wait.
func (r *repeater) due(now time.Time, resend time.Duration) bool {
	if now.Before(r.next) {
		return false
	}
	r.start(now, min(max(2*r.wait, resend), 4*resend))
	return true
}

func (r *repeater) start(now time.Time, wait time.Duration) {
	r.next, r.wait = now.Add(wait), wait
}
