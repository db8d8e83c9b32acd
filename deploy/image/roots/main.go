// Command roots prints Mozilla's certificate authorities in PEM, for the image.
// The build machine's own would differ from one machine to the next, and could hold private ones.
package main

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// longestValidity is the most that a public authority may give a server's certificate.
const longestValidity = 398 * 24 * time.Hour

func main() {
	info, _ := debug.ReadBuildInfo()
	date, err := bundleDate(info)
	if err == nil {
		err = write(os.Stdout, date)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// bundleDate stands in for today, so that one commit always gives the same image.
func bundleDate(info *debug.BuildInfo) (time.Time, error) {
	for _, module := range info.Deps {
		if parts := strings.Split(module.Version, "-"); module.Path == "golang.org/x/crypto/x509roots/fallback" && len(parts) == 3 {
			return time.Parse("20060102150405", parts[1])
		}
	}
	return time.Time{}, errors.New("the version of x509roots/fallback has no date: pin one of the form v0.0.0-DATE-COMMIT")
}

// write keeps an authority that has a distrust date for as long as a certificate from before it can
// be valid. PEM cannot hold the date, so the authority's later certificates are trusted meanwhile too.
func write(out io.Writer, date time.Time) error {
	oldestValid := []*x509.Certificate{{NotBefore: date.Add(-longestValidity)}}
	for root := range bundle.Roots() {
		if root.Constraint != nil && root.Constraint(oldestValid) != nil {
			continue
		}
		if err := pem.Encode(out, &pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}); err != nil {
			return err
		}
	}
	return nil
}
