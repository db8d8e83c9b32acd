package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxObjectBytes is above the largest object that an API server accepts.
const maxObjectBytes = 8 << 20

// stream decodes a long answer one bounded value at a time.
type stream struct {
	body    *io.LimitedReader
	decoder *json.Decoder
}

func newStream(body io.Reader) stream {
	limited := &io.LimitedReader{R: body, N: maxObjectBytes}
	return stream{limited, json.NewDecoder(limited)}
}

func (s stream) decode(into any) error {
	s.body.N = maxObjectBytes
	err := s.decoder.Decode(into)
	if err != nil && s.body.N == 0 {
		return fmt.Errorf("an object is larger than %d bytes", maxObjectBytes)
	}
	return err
}

// list reads a PodList without holding more than one pod, and returns its version.
func (s stream) list(each func(*podObject)) (string, error) {
	var metadata struct{ ResourceVersion string }
	err := s.within('{', func() error {
		key, err := s.decoder.Token()
		switch {
		case err != nil:
			return err
		case key == "metadata":
			return s.decode(&metadata)
		case key != "items":
			return s.decode(new(json.RawMessage))
		}
		return s.within('[', func() error {
			var object podObject
			if err := s.decode(&object); err != nil {
				return err
			}
			each(&object)
			return nil
		})
	})
	if err == nil && metadata.ResourceVersion == "" {
		err = errors.New("it has no resourceVersion; check that the URL is an API server's (--kubernetes.server)")
	}
	return metadata.ResourceVersion, err
}

// within calls member for each member of the next object or array. A null has none.
func (s stream) within(opening json.Delim, member func() error) error {
	token, err := s.decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("expected %q", opening.String())
	}
	for s.decoder.More() {
		if err := member(); err != nil {
			return err
		}
	}
	_, err = s.decoder.Token()
	return err
}
