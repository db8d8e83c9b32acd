package kube

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestARefusalOfOneObjectIsToldFromAWrongSetup(t *testing.T) {
	for _, test := range []struct {
		code int
		// fix is empty for a refusal of the object.
		body, fix string
	}{
		{404, `{"message":"namespaces \"shop\" not found","details":{"name":"shop","kind":"namespaces"}}`, ""},
		{404, `{"message":"the server could not find the requested resource","details":{}}`, "URL"},
		{404, `404 page not found`, "URL"},
		{403, `{"message":"it is being terminated","details":{"kind":"events","causes":[{"reason":"NamespaceTerminating"}]}}`, ""},
		{403, `{"message":"events \"a\" is forbidden: exceeded quota: q"}`, ""},
		{403, `{"message":"admission webhook \"a\" denied the request"}`, ""},
		{403, `{"message":"events is forbidden: User \"a\" cannot create resource","details":{"kind":"events"}}`, "rbac.yaml"},
		{401, `{"message":"Unauthorized"}`, "token"},
		{400, `{"message":"the namespace of the provided object does not match"}`, ""},
		{400, `Client sent an HTTP request to an HTTPS server.`, "URL"},
		{422, `{"message":"Event \"a\" is invalid"}`, ""},
		{307, ``, "URL"},
	} {
		err := readStatus(&http.Response{StatusCode: test.code, Body: io.NopCloser(strings.NewReader(test.body))})
		_, fix, hasFix := strings.Cut(err.Error(), "; ")
		if err.AboutObject() != (test.fix == "") || hasFix != (test.fix != "") || !strings.Contains(fix, test.fix) {
			t.Errorf("%d %s: about the object is %t, in %q", test.code, test.body, err.AboutObject(), err)
		}
	}
}
