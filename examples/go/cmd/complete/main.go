// Complete asks an agent to go on with the text on standard input, and prints the completed text.
//
//	printf 'towline tow' | TOWLINE_TOKEN=... complete [-ca FILE] URL
package main

import (
	"context"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"towline/example/towline"
)

func main() {
	log.SetFlags(0)
	ca := flag.String("ca", "", "trust the root certificates in this PEM `file`, not the system's")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: complete [-ca FILE] URL, with the text on standard input and the token in TOWLINE_TOKEN")
	}
	if err := run(flag.Arg(0), *ca); err != nil {
		log.Fatal(err)
	}
}

func run(url, ca string) error {
	config := towline.Config{URL: url, Token: func() string { return os.Getenv("TOWLINE_TOKEN") }}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return err
		}
		if config.Roots = x509.NewCertPool(); !config.Roots.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no certificate", ca)
		}
	}
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	session, err := towline.Open(ctx, config)
	if err != nil {
		return err
	}
	defer session.Close()

	buffer := towline.NewBuffer(string(text))
	if err := completeAtEnd(ctx, session, buffer); err != nil {
		return err
	}
	fmt.Println(buffer.Text())
	return nil
}

// completeAtEnd asks for a completion at the end of the buffer, and accepts it.
func completeAtEnd(ctx context.Context, session *towline.Session, buffer towline.Buffer) (err error) {
	done := make(chan error, 1)
	listener := towline.Listener{Done: func(result *towline.Result, err error) {
		if err == nil && !result.Accept() {
			err = towline.ErrStale
		}
		done <- err
	}}
	var completion *towline.Completion
	session.Do(func() {
		var document *towline.Document
		if document, err = session.OpenDocument("untitled:stdin", "", buffer); err == nil {
			completion, err = document.Complete(buffer.Text().Len(), listener)
		}
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { session.Do(completion.Cancel) })()
	return <-done
}
