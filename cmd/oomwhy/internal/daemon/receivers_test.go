package daemon

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/output"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestTheJSONWebhookPostsEveryKindWithItsIdentity(t *testing.T) {
	got := make(chan [2]string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- [2]string{r.Header.Get("Idempotency-Key"), string(body)}
	}))
	defer server.Close()
	encode := func(e *event.Event) ([]byte, error) { return json.Marshal(e) }
	webhook := jsonWebhook{output.NewReceiver(output.ReceiverOptions{Address: output.Address{URL: server.URL}, Judge: output.Judge}), encode}
	for i, e := range screentest.EveryKind() {
		if err := webhook.Deliver(t.Context(), e); err != nil {
			t.Fatal(err)
		}
		body, _ := encode(e)
		if request, want := <-got, [2]string{fmt.Sprintf(`"s:%d"`, i+1), string(body)}; request != want {
			t.Errorf("got %q, want %q", request, want)
		}
	}
}
