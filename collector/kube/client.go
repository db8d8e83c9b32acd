// Package kube makes the few Kubernetes API calls that oomwhy needs: it follows
// the pods of one node and writes Events.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount"
	answerTimeout  = 30 * time.Second
)

// Config says how to reach the API server. With no Server, the fields left
// empty are those of the pod's service account. With a Server they are too if
// there is one; otherwise no token is sent and the system's roots are trusted.
type Config struct {
	// Server is a URL, such as https://10.0.0.1:6443.
	Server    string
	TokenFile string
	CAFile    string
	// Node is this node's name in Kubernetes. Empty means the host name.
	Node string
}

// Client calls one API server. It is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
}

// NewClient checks the configuration and the files it names. It does not contact the server.
func NewClient(config Config) (*Client, error) {
	config, err := config.complete(serviceAccount)
	if err != nil {
		return nil, err
	}
	roots, err := readRoots(config.CAFile)
	if err != nil {
		return nil, err
	}
	client := &Client{config: config, http: &http.Client{
		// The API server does not redirect these calls, and the token is for it alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: answerTimeout}).DialContext,
			TLSClientConfig:       &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout:   answerTimeout,
			ResponseHeaderTimeout: answerTimeout,
			IdleConnTimeout:       answerTimeout,
			DisableCompression:    true,
		},
	}}
	if _, err := client.token(); err != nil {
		return nil, err
	}
	return client, nil
}

// complete fills the empty fields, from the service account in the given directory.
func (c Config) complete(account string) (Config, error) {
	if c.Server == "" {
		host := os.Getenv("KUBERNETES_SERVICE_HOST")
		if host == "" {
			return c, errors.New("no Kubernetes credentials: this is not a pod (KUBERNETES_SERVICE_HOST is unset); " +
				"give the API server, a token and its CA (--kubernetes.server, --kubernetes.token-file, --kubernetes.ca-file)")
		}
		c.Server = "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
		c.TokenFile, c.CAFile = cmp.Or(c.TokenFile, account+"/token"), cmp.Or(c.CAFile, account+"/ca.crt")
	}
	server, err := url.Parse(c.Server)
	if err != nil || server.Host == "" || server.Scheme != "https" && server.Scheme != "http" {
		return c, fmt.Errorf("the API server %q is not a URL such as https://10.0.0.1:6443 (--kubernetes.server)", c.Server)
	}
	c.Server = strings.TrimRight(c.Server, "/")
	if server.Scheme == "https" { // the pod's token never travels in the clear
		c.TokenFile, c.CAFile = cmp.Or(c.TokenFile, ifPresent(account+"/token")), cmp.Or(c.CAFile, ifPresent(account+"/ca.crt"))
	}
	if c.Node == "" {
		c.Node, err = os.Hostname()
		if err != nil {
			return c, fmt.Errorf("find the node's name: %w; give it yourself (--node-name)", err)
		}
	}
	c.Node = strings.ToLower(c.Node) // as the kubelet does
	return c, nil
}

func ifPresent(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the Kubernetes CA: %w; mount the service account or name another file (--kubernetes.ca-file)", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate; give the cluster's CA (--kubernetes.ca-file)", path)
	}
	return roots, nil
}

// token is read for each call, since the kubelet rotates it and calls are rare.
func (c *Client) token() (string, error) {
	if c.config.TokenFile == "" {
		return "", nil
	}
	data, err := os.ReadFile(c.config.TokenFile)
	token := string(bytes.TrimSpace(data))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty", c.config.TokenFile)
	}
	if err != nil {
		return "", fmt.Errorf("read the Kubernetes token: %w; mount the service account or name another file (--kubernetes.token-file)", err)
	}
	return token, nil
}

// call sends a request, with body as JSON unless it is nil. An answer other
// than success is a *StatusError. The caller closes the response's body.
func (c *Client) call(ctx context.Context, method, path string, body any) (*http.Response, error) {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.config.Server+path, &payload)
	if err != nil {
		return nil, err
	}
	token, err := c.token()
	if err != nil {
		return nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("User-Agent", "oomwhy")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, readStatus(response)
	}
	return response, nil
}
