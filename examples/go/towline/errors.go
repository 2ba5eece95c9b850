package towline

import (
	"errors"
	"fmt"

	pb "towline/sdk/gen/towline/v1"
)

var (
	// ErrCancelled means that the user cancelled a request, or that a later action replaced it.
	ErrCancelled = errors.New("cancelled")
	// ErrStale means that a request or a result is not about the buffer as it is now.
	ErrStale = errors.New("stale")
	// ErrNoResult means that the agent had nothing to offer.
	ErrNoResult = errors.New("no result")
	// ErrClosed means that the document has been closed.
	ErrClosed = errors.New("the document is closed")
)

// A StatusError is the status that ended a channel or a session.
type StatusError struct {
	Code    pb.Code
	Message string
}

// Error quotes the message, which may come from the server and end up on a terminal.
func (e *StatusError) Error() string { return fmt.Sprintf("%v: %q", e.Code, e.Message) }

func statusError(status *pb.Status) *StatusError {
	code := status.GetCode()
	if _, known := pb.Code_name[int32(code)]; !known || code == pb.Code_CODE_UNSPECIFIED { // LIM-7
		code = pb.Code_CODE_INTERNAL
	}
	return &StatusError{Code: code, Message: status.GetMessage()}
}
