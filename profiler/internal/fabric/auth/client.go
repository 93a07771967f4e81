package auth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"commlens/profiler/internal/textfile"
)

const (
	minTokenLength = 16
	maxTokenLength = 1024
	tokenAdvice    = "make one with `umask 077; head -c 24 /dev/urandom | base64 >FILE`"
)

// ReadToken returns the token in a file.
func ReadToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w", err)
	}
	defer file.Close()
	text, err := textfile.ReadText(file, maxTokenLength)
	if err != nil {
		return "", fmt.Errorf("cannot read the token in %s: %w", path, err)
	}
	token := strings.TrimSpace(string(text))
	if len(token) < minTokenLength || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", fmt.Errorf("%s must hold one word of at least %d ASCII characters; %s",
			path, minTokenLength, tokenAdvice)
	}
	return token, nil
}

func isPublic(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o004 != 0
}

// Client returns a client for a guarded service. Either file may be "". So that
// the token goes only where it is meant to, the client uses no proxy and follows
// no redirect. The CA file takes the place of the system's authorities.
func Client(tokenFile, caFile string, timeout time.Duration) (*http.Client, error) {
	transport := &http.Transport{
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		MaxResponseHeaderBytes: maxHeaderBytes, MaxIdleConnsPerHost: 1, IdleConnTimeout: idleTimeout / 2,
	}
	client := &http.Client{Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return errors.New("the answer is a redirect, which is not followed")
		}}
	if caFile != "" {
		content, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the certificate authority: %w", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(content) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", caFile)
		}
	}
	if tokenFile != "" {
		token, err := ReadToken(tokenFile)
		if err != nil {
			return nil, err
		}
		client.Transport = &bearer{transport, token}
	}
	return client, nil
}

type bearer struct {
	*http.Transport
	token string
}

func (b *bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+b.token)
	return b.Transport.RoundTrip(request)
}
