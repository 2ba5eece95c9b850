package towline

import (
	"math"
	"slices"
	"time"

	pb "towline/sdk/gen/towline/v1"
)

const (
	maxFrame  = 16 << 10  // CHN-11
	maxFlight = 256 << 10 // LIM-2
)

// outbox is the session's state towards the server.
type outbox struct {
	// Waiting for sequence numbers.
	refusals []*pb.Frame // the ends of channels that the server opened
	unopened []*channel  // in the order of their ids
	turns    []*channel  // the open channels, the one that has waited longest first
	split    *channel    // the one channel that is in the middle of a message (LIM-3)

	// Numbered.
	lastOpened uint32
	sequence   uint32
	unacked    []*pb.Frame
	flight     int // the weight of unacked
	written    int // how many of unacked need not be sent at present
	resend     repeater
}

// rewind makes everything that has had no answer due again, for a new attachment (SES-12).
func (s *Session) rewind() {
	s.out.written = 0
	s.out.resend.start(time.Now(), s.timers.resend)
	for _, c := range s.out.turns {
		c.repeat = repeater{}
		c.grantDue = c.raised()
	}
}

// nextBatch takes all that is ready to leave, and reports whether there was anything.
func (s *Session) nextBatch(now time.Time) (batch *pb.Batch, due bool) {
	batch = &pb.Batch{Ack: s.in.sequence, Frames: s.nextFrames(now)}
	for _, c := range s.out.turns {
		c.addSignals(batch, now)
	}
	due = s.in.ackDue || len(batch.Frames)+len(batch.Credits)+len(batch.Blocked)+len(batch.Cancels) > 0
	s.in.ackDue = false
	return batch, due
}

func (s *Session) nextFrames(now time.Time) (frames []*pb.Frame) {
	out := &s.out
	if len(out.unacked) == 0 {
		out.resend.start(now, s.timers.resend)
	} else if out.resend.due(now, s.timers.resend) { // SES-11
		out.written = 0
	}
	room := int(s.limits.MaxBatchBytes)
	for out.written < len(out.unacked) || s.numberFrame() {
		frame := out.unacked[out.written]
		if room -= weight(frame); room < 0 {
			break
		}
		frames = append(frames, frame)
		out.written++
	}
	return frames
}

// numberFrame adds a frame to unacked, if one is ready and the window has room for it.
func (s *Session) numberFrame() bool {
	out := &s.out
	window := min(int(s.limits.WindowBytes), maxFlight)
	heaviest := min(maxFrame, int(s.limits.MaxBatchBytes), window/4)
	if s.err != nil || out.flight+heaviest > window {
		return false
	}
	if out.sequence == math.MaxUint32 { // SES-13
		s.close(pb.Code_CODE_RESOURCE_EXHAUSTED, "no sequence numbers are left")
		return false
	}
	frame := s.pickFrame(heaviest - overhead)
	if frame == nil {
		return false
	}
	out.sequence++
	frame.Sequence = out.sequence
	out.unacked = append(out.unacked, frame)
	out.flight += weight(frame)
	return true
}

// pickFrame takes the next frame, with at most size bytes of a message. Channels take turns (CHN-12).
func (s *Session) pickFrame(size int) *pb.Frame {
	out := &s.out
	if len(out.refusals) > 0 {
		frame := out.refusals[0]
		out.refusals = out.refusals[1:]
		return frame
	}
	if len(out.unopened) > 0 && len(s.channels) < int(s.limits.MaxChannels) {
		c := out.unopened[0]
		out.unopened = out.unopened[1:]
		out.turns = append(out.turns, c)
		out.lastOpened, s.channels[c.id] = c.id, c
		return &pb.Frame{Channel: c.id, Body: &pb.Frame_Open{Open: &pb.Opening{Kind: c.kind}}}
	}
	for i, c := range out.turns {
		if frame := c.nextFrame(size); frame != nil {
			out.turns = append(slices.Delete(out.turns, i, i+1), c)
			return frame
		}
	}
	return nil
}

// acknowledge drops the frames up to ack, and reports whether there were any.
func (s *Session) acknowledge(ack uint32, now time.Time) (advanced bool) {
	out := &s.out
	for len(out.unacked) > 0 && out.unacked[0].Sequence <= ack {
		out.flight -= weight(out.unacked[0])
		out.unacked[0] = nil
		out.unacked = out.unacked[1:]
		out.written = max(out.written-1, 0)
		out.resend.start(now, s.timers.resend)
		advanced = true
	}
	return advanced
}

// outstanding reports whether frames are on their way, in either direction.
func (s *Session) outstanding() bool {
	return len(s.out.unacked) > 0 || s.in.announced > s.in.sequence
}

// awaiting reports whether the server owes us anything.
func (s *Session) awaiting() bool {
	return s.err != nil || s.outstanding() || slices.ContainsFunc(s.out.turns, func(c *channel) bool {
		return c.finishing || c.cancelled || c.blocked()
	})
}
