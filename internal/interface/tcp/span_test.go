package tcp_test

import (
	"strings"
	"testing"

	"sluice/internal/interface/tcp"
)

func TestSpan_Text(t *testing.T) {
	span := func(host string, port, last uint16) tcp.Span {
		return tcp.Span{Endpoint: tcp.Endpoint{Host: host, Port: port}, Last: last}
	}
	for text, want := range map[string]tcp.Span{
		"": {}, "login-1": span("login-1", 0, 0), ":7": span("", 7, 0), ":7-7": span("", 7, 7),
		"::1": span("::1", 0, 0), "[::1]": span("::1", 0, 0), "[::1]:7-9": span("::1", 7, 9),
		"10.1.0.5:42000-42999": span("10.1.0.5", 42000, 42999),
	} {
		var got tcp.Span
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q gave %#v, %v", text, got, err)
		}
	}
	for _, text := range []string{"7", "7-9", "a b", "a b:7-9", ":9-7", ":0-7", ":7-", ":7-65536", ":65536", ":http"} {
		if err := new(tcp.Span).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
