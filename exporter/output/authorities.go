package output

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
)

// These are where Go looks for a Linux node's authorities: in the first bundle that exists, and in every directory.
var (
	bundles = []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/tls/cacert.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
	}
	authorityDirs = "/etc/ssl/certs:/etc/pki/tls/certs"
)

// withAuthoritiesOf returns a copy of pool with more of the node's authorities,
// those that chain names as issuers, or nil if the node has no more of them.
//
// x509.SystemCertPool would keep all of a node's authorities resident, which
// takes about 400 KiB, for the one that a receiver needs. The chain is not
// trusted: it only chooses among the node's own.
func withAuthoritiesOf(chain []*x509.Certificate, pool *x509.CertPool) *x509.CertPool {
	larger := pool.Clone()
	for _, path := range authorityFiles() {
		eachCertificate(path, func(der []byte) {
			// Parsing is the costly part, so a search of the bytes comes first.
			if !slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return bytes.Contains(der, c.RawIssuer) }) {
				return
			}
			if authority, err := x509.ParseCertificate(der); err == nil {
				larger.AddCert(authority)
			}
		})
		if !larger.Equal(pool) {
			return larger
		}
	}
	return nil
}

func authorityFiles() (paths []string) {
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	if file := os.Getenv("SSL_CERT_FILE"); file != "" {
		paths = append(paths, file)
	} else if i := slices.IndexFunc(bundles, exists); i >= 0 {
		paths = append(paths, bundles[i])
	}
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("SSL_CERT_DIR"), authorityDirs)) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// eachCertificate reads a PEM file one certificate at a time. A file that cannot be read has none.
func eachCertificate(path string, yield func(der []byte)) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	var text []byte
	for lines := bufio.NewScanner(file); lines.Scan(); {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		if bytes.HasPrefix(line, []byte("-----BEGIN ")) {
			text = text[:0]
		}
		text = append(append(text, line...), '\n')
		if !bytes.HasPrefix(line, []byte("-----END CERTIFICATE-----")) {
			continue
		}
		if block, _ := pem.Decode(text); block != nil && len(block.Headers) == 0 {
			yield(block.Bytes)
		}
	}
}
