// Package auth controls access to the agent and the server, and gives their clients
// the credentials. It checks bearer tokens, keeps a service without one on loopback,
// sets up TLS, and limits connections and the size and time of each request.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// The limits of a request. Nothing that is served takes a body.
const (
	maxHeaderBytes = 16 << 10
	maxBodyBytes   = 64 << 10
	readTimeout    = 10 * time.Second
	answerTimeout  = time.Minute
	idleTimeout    = 2 * time.Minute
	stopTimeout    = 2 * time.Second
)

// Options says where and how to listen.
type Options struct {
	Listen          string
	TokenFile       string
	TLSCert, TLSKey string
}

// AddFlags declares the options as flags. The default address is o.Listen.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Listen, "listen", o.Listen, "listen at `HOST:PORT`; any host but loopback needs --token-file")
	flags.StringVar(&o.TokenFile, "token-file", "", "answer only requests that bear the token in `FILE`")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "use TLS with the certificate in this PEM `FILE`")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the certificate's private key, as a PEM `FILE`")
}

// Listener is an open address.
type Listener struct {
	URL string // with the real port
	// Warnings has a sentence for each thing that an operator should know.
	Warnings []string

	listener net.Listener
	name     string             // the host as it was given
	token    *[sha256.Size]byte // its digest; nil without one
}

// Open checks the options and only then starts to listen.
func (o *Options) Open() (*Listener, error) {
	name, _, err := net.SplitHostPort(o.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %q is not of the form HOST:PORT", o.Listen)
	}
	address, err := net.ResolveTCPAddr("tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %q: %w", o.Listen, err)
	}
	l, local := &Listener{name: name}, address.IP.IsLoopback()
	if o.TokenFile != "" {
		token, err := ReadToken(o.TokenFile)
		if err != nil {
			return nil, err
		}
		l.token = new(sha256.Sum256([]byte(token)))
		if isPublic(o.TokenFile) {
			l.Warnings = append(l.Warnings, fmt.Sprintf("every user can read %s; `chmod o-r` it", o.TokenFile))
		}
	} else if !local {
		return nil, fmt.Errorf("%s is not a loopback address, so it needs --token-file; %s", o.Listen, tokenAdvice)
	}
	secure, err := o.tlsConfig()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	l.listener, l.URL = newLimitListener(listener), "http://"+listener.Addr().String()
	if secure != nil {
		l.listener, l.URL = tls.NewListener(l.listener, secure), "https://"+listener.Addr().String()
	} else if !local {
		l.Warnings = append(l.Warnings,
			"without --tls-cert and --tls-key, the token and the data cross the network unencrypted")
	}
	return l, nil
}

func (o *Options) tlsConfig() (*tls.Config, error) {
	if o.TLSCert == "" && o.TLSKey == "" {
		return nil, nil
	} else if o.TLSCert == "" || o.TLSKey == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	pair, err := tls.LoadX509KeyPair(o.TLSCert, o.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s and %s for TLS: %w", o.TLSCert, o.TLSKey, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// Close stops listening. Serve does so itself.
func (l *Listener) Close() error { return l.listener.Close() }

// Protect lets through only requests that bear the token, if there is one.
func (l *Listener) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.token != nil && !l.bearsToken(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "this needs the token: send the header Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		keepUntilAnswered(r)
		next.ServeHTTP(w, r)
	})
}

func (l *Listener) bearsToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(digest[:], l.token[:]) == 1
}

// Serve answers until the context ends, and then lets open requests finish for
// a moment. A request's context ends at its time limit.
func (l *Listener) Serve(ctx context.Context, handler http.Handler) error {
	server := &http.Server{
		Handler: l.limit(handler), MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: answerTimeout, IdleTimeout: idleTimeout,
		ErrorLog:    log.New(io.Discard, "", 0), // a scanner's failed handshakes would fill it
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	trackConns(server)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func (l *Listener) limit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		switch {
		case l.token == nil && !l.isOwnName(r.Host):
			http.Error(w, "without a token, this answers only to localhost or a loopback address", http.StatusForbidden)
		case r.ContentLength > maxBodyBytes:
			http.Error(w, "the request is too large", http.StatusRequestEntityTooLarge)
		default:
			ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
			defer cancel()
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			next.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

// isOwnName keeps out a web page whose owner points its name at loopback.
func (l *Listener) isOwnName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	address, _ := netip.ParseAddr(strings.Trim(host, "[]")) // a name is no loopback address
	return address.IsLoopback() || strings.EqualFold(host, "localhost") || strings.EqualFold(host, l.name)
}
