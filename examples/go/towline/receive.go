package towline

import (
	"maps"
	"time"

	pb "towline/sdk/gen/towline/v1"
)

// inbox is the session's state from the server.
type inbox struct {
	sequence    uint32 // every frame up to here has taken effect
	announced   uint32 // the highest number that the server is known to have used
	ackDue      bool
	early       map[uint32]*pb.Frame
	earlyWeight int
	lastOpened  uint32
	cancelled   map[uint32]bool // cancels that overtook their open (CAN-6)
}

// violation closes the session because the server broke one of its rules (SES-23).
func (s *Session) violation(what string) { s.close(pb.Code_CODE_PROTOCOL_ERROR, what) }

// receive acts on a batch's signals and then on its frames (SES-14). It reports whether the batch
// held a new frame or a higher ack.
func (s *Session) receive(batch *pb.Batch, now time.Time) (advanced bool) {
	if batch.Ack > s.out.sequence {
		s.violation("an ack above the highest sequence number sent")
		return false
	}
	advanced = s.acknowledge(batch.Ack, now)
	s.takeSignals(batch)
	for _, frame := range batch.Frames {
		if frame.Sequence == 0 || frame.Channel == 0 {
			s.violation("a frame with sequence number 0 or channel 0")
		}
		if s.err == nil && s.takeFrame(frame) {
			advanced = true
		}
	}
	return advanced
}

func (s *Session) takeSignals(batch *pb.Batch) {
	s.draining = s.draining || batch.Draining
	s.in.announced = max(s.in.announced, batch.Sent)
	for _, credit := range batch.Credits {
		if c := s.channels[credit.Channel]; c != nil {
			c.takeCredit(credit.LimitBytes)
		}
	}
	for _, id := range batch.Blocked {
		if c := s.channels[id]; c != nil {
			c.grantDue = c.raised() // CRD-5
		}
	}
	for _, id := range batch.Cancels {
		if id%2 == 0 && id > s.in.lastOpened && len(s.in.cancelled) < int(s.limits.MaxChannels) {
			s.in.cancelled[id] = true
		}
	}
}

// takeFrame puts frames in order (SES-5 to SES-8), and reports whether this one was new.
func (s *Session) takeFrame(frame *pb.Frame) bool {
	in := &s.in
	in.ackDue = true
	if frame.Sequence <= in.sequence || in.early[frame.Sequence] != nil {
		return false
	}
	if frame.Sequence != in.sequence+1 && in.earlyWeight+weight(frame) > int(s.limits.WindowBytes) {
		return false
	}
	in.early[frame.Sequence] = frame
	in.earlyWeight += weight(frame)
	for s.err == nil && in.early[in.sequence+1] != nil {
		in.sequence++
		next := in.early[in.sequence]
		delete(in.early, in.sequence)
		in.earlyWeight -= weight(next)
		s.apply(next)
	}
	return true
}

func (s *Session) apply(frame *pb.Frame) {
	lastOpened := s.out.lastOpened
	if frame.Channel%2 == 0 {
		lastOpened = s.in.lastOpened
	}
	switch c := s.channels[frame.Channel]; {
	case frame.Body == nil: // VER-3
	case frame.GetOpen() != nil:
		s.refuse(frame.Channel)
	case frame.Channel > lastOpened:
		s.violation("a frame on a channel that was never opened")
	case c != nil: // otherwise it has ended (CHN-8)
		c.takeFrame(frame)
	}
}

// refuse ends a channel that the server opened, since this client serves no kind (CHN-3).
func (s *Session) refuse(id uint32) {
	if id%2 != 0 || id <= s.in.lastOpened {
		s.violation("an open whose id has the wrong parity, or is not above the earlier ones")
		return
	}
	if len(s.out.refusals) >= int(s.limits.MaxChannels) { // LIM-4
		s.close(pb.Code_CODE_RESOURCE_EXHAUSTED, "more channels than max_channels")
		return
	}
	end := &pb.Status{Code: pb.Code_CODE_UNIMPLEMENTED}
	if s.in.cancelled[id] {
		end.Code = pb.Code_CODE_CANCELLED
	}
	s.in.lastOpened = id
	maps.DeleteFunc(s.in.cancelled, func(early uint32, _ bool) bool { return early <= id })
	s.out.refusals = append(s.out.refusals, &pb.Frame{Channel: id, Body: &pb.Frame_End{End: end}})
}
