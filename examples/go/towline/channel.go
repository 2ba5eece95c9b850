package towline

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "towline/sdk/gen/towline/v1"
)

// An exchange is what a channel delivers to.
type exchange interface {
	// onMessage takes the next message. An error cancels the channel (CHN-9).
	onMessage(message []byte) error
	// onEnd is the last call. err is nil only if the server ended the channel with OK.
	onEnd(err error)
}

// A channel is one that this client opened.
type channel struct {
	session   *Session
	id        uint32
	kind      string
	exchange  exchange // nil once it has been told of the end
	cancelled bool
	repeat    repeater // for a cancel, or for blocked

	queue     [][]byte // messages, or the rest of one, without sequence numbers
	finishing bool     // finish follows the queue
	finished  bool
	sent      uint64 // the weight of the messages started
	limit     uint64

	partial  []byte
	inside   bool   // a message has started to arrive, though perhaps with no bytes
	consumed uint64 // the weight of the messages delivered
	granted  uint64
	grantDue bool
}

// openChannel queues a channel. It opens as soon as max_channels allows.
func (s *Session) openChannel(kind string, e exchange) (*channel, error) {
	if s.nextID > math.MaxUint32 { // SES-13
		s.close(pb.Code_CODE_RESOURCE_EXHAUSTED, "no channel ids are left")
	}
	if s.err != nil {
		return nil, s.err
	}
	credit := uint64(s.limits.InitialCreditBytes)
	c := &channel{session: s, id: uint32(s.nextID), kind: kind, exchange: e, limit: credit, granted: credit}
	s.nextID += 2
	s.out.unopened = append(s.out.unopened, c)
	return c, nil
}

// send queues a message. One that cannot be sent cancels the channel.
func (c *channel) send(message proto.Message) {
	if c.exchange == nil || c.finishing {
		return
	}
	bytes, err := proto.Marshal(message)
	if limit := int(c.session.limits.MaxMessageBytes); len(bytes) > limit { // LIM-1
		err = fmt.Errorf("a message of %d bytes is over the session's limit of %d", len(bytes), limit)
	}
	if err != nil {
		c.cancel(err)
		return
	}
	c.queue = append(c.queue, bytes)
}

// cancel settles the exchange with err now, and tells the server afterwards (CAN-1 to CAN-3).
func (c *channel) cancel(err error) {
	if c.exchange != nil {
		c.cancelled, c.repeat = true, repeater{}
		c.session.out.unopened = without(c.session.out.unopened, c)
		c.settle(err)
	}
}

func (c *channel) settle(err error) {
	c.queue = nil
	if c.session.out.split == c {
		c.session.out.split = nil
	}
	if e := c.exchange; e != nil {
		c.exchange = nil
		e.onEnd(err)
	}
}

// nextFrame takes the frame that may go now, if any, with at most size bytes of a message.
func (c *channel) nextFrame(size int) *pb.Frame {
	out := &c.session.out
	if len(c.queue) == 0 {
		if !c.finishing || c.finished || c.cancelled {
			return nil
		}
		c.finished = true
		return &pb.Frame{Channel: c.id, Body: &pb.Frame_Finish{Finish: &pb.Finish{}}}
	}
	rest := c.queue[0]
	if out.split != c {
		if c.blocked() || (len(rest) > size && out.split != nil) {
			return nil
		}
		c.sent += uint64(len(rest)) + overhead
	}
	if len(rest) > size {
		out.split, c.queue[0] = c, rest[size:]
		return &pb.Frame{Channel: c.id, Body: &pb.Frame_Fragment{Fragment: rest[:size]}}
	}
	if out.split == c {
		out.split = nil
	}
	c.queue[0], c.queue = nil, c.queue[1:]
	return &pb.Frame{Channel: c.id, Body: &pb.Frame_Message{Message: rest}}
}

// blocked reports whether a message waits for credit (CRD-1).
func (c *channel) blocked() bool {
	return len(c.queue) > 0 && c.session.out.split != c && c.sent >= c.limit
}

// raised reports whether the server has ever been granted more than the initial credit.
func (c *channel) raised() bool { return c.granted > uint64(c.session.limits.InitialCreditBytes) }

func (c *channel) takeCredit(limit uint64) {
	if limit > c.limit && !c.cancelled {
		c.limit, c.repeat = limit, repeater{}
	}
}

func (c *channel) addSignals(batch *pb.Batch, now time.Time) {
	if c.grantDue {
		c.grantDue = false
		batch.Credits = append(batch.Credits, &pb.Credit{Channel: c.id, LimitBytes: c.granted})
	}
	switch resend := c.session.timers.resend; {
	case c.cancelled && c.repeat.due(now, resend): // CAN-2
		batch.Cancels = append(batch.Cancels, c.id)
	case c.blocked() && c.repeat.due(now, resend): // CRD-4
		batch.Blocked = append(batch.Blocked, c.id)
	}
}

func (c *channel) takeFrame(frame *pb.Frame) {
	switch body := frame.Body.(type) {
	case *pb.Frame_Fragment:
		c.takeBytes(body.Fragment)
	case *pb.Frame_Message:
		if c.takeBytes(body.Message) {
			c.deliver()
		}
	case *pb.Frame_Finish:
		c.session.violation("a finish from the acceptor")
	case *pb.Frame_End:
		c.takeEnd(body.End)
	}
}

// takeBytes adds to the message under way, and reports whether the session allows that.
func (c *channel) takeBytes(bytes []byte) bool {
	s := c.session
	switch {
	case c.consumed >= c.granted:
		s.violation("a message that starts without credit")
	case len(c.partial)+len(bytes) > int(s.limits.MaxMessageBytes): // LIM-4
		s.close(pb.Code_CODE_RESOURCE_EXHAUSTED, "a message longer than max_message_bytes")
	default:
		c.partial, c.inside = append(c.partial, bytes...), true
	}
	return s.err == nil
}

// deliver hands over the finished message, which is thereby consumed (CRD-3).
func (c *channel) deliver() {
	message := c.partial
	c.partial, c.inside = nil, false
	c.consumed += uint64(len(message)) + overhead
	if initial := uint64(c.session.limits.InitialCreditBytes); c.consumed+initial/2 >= c.granted {
		c.granted, c.grantDue = c.consumed+initial, true
	}
	if c.exchange != nil {
		if err := c.exchange.onMessage(message); err != nil {
			c.cancel(err)
		}
	}
}

func (c *channel) takeEnd(end *pb.Status) {
	delete(c.session.channels, c.id)
	c.session.out.turns = without(c.session.out.turns, c)
	switch {
	case end.GetCode() != pb.Code_CODE_OK:
		c.settle(statusError(end))
	case c.inside: // CHN-7
		c.settle(errors.New("the server ended the channel in the middle of a message"))
	default:
		c.settle(nil)
	}
}

func without(channels []*channel, c *channel) []*channel {
	return slices.DeleteFunc(channels, func(other *channel) bool { return other == c })
}
