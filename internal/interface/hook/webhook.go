package hook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"sluice/internal/workflow"
)

const (
	tries      = 4
	tryTimeout = 10 * time.Second
	firstPause = time.Second // each is twice the one before
)

func post(ctx context.Context, address string, o Occasion) error {
	target, err := url.Parse(address)
	if err != nil {
		return workflow.CheckHookURL(address)
	}
	proxy := proxies(o.Context.Env).ProxyFunc()
	client := &http.Client{
		Timeout:       tryTimeout,
		Transport:     &http.Transport{DisableKeepAlives: true, Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for try := 1; ; try++ {
		passing, err := postOnce(ctx, client, address, o.facts().json())
		if err == nil {
			return nil
		}
		if passing && try < tries {
			select {
			case <-time.After(firstPause << (try - 1)):
				continue
			case <-ctx.Done():
			}
		}
		return fmt.Errorf("posting to %s failed at try %d: %w", target.Host, try, err)
	}
}

func proxies(env workflow.Environment) *httpproxy.Config {
	get := func(name string) string { return cmp.Or(env.Get(name), env.Get(strings.ToUpper(name))) }
	return &httpproxy.Config{HTTPProxy: get("http_proxy"), HTTPSProxy: get("https_proxy"), NoProxy: get("no_proxy")}
}

// postOnce also says whether a failure may pass.
func postOnce(ctx context.Context, client *http.Client, address string, body []byte) (passing bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return false, discreet(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "sluice")
	response, err := client.Do(request)
	if err != nil {
		return true, discreet(err)
	}
	defer response.Body.Close()
	code := response.StatusCode
	if code/100 == 2 {
		return false, nil
	}
	answer := fmt.Sprint("it answered ", code, " ", http.StatusText(code))
	if code/100 == 3 {
		answer += ", and redirects are not followed"
	}
	return code/100 == 5 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout, errors.New(answer)
}

// discreet drops the URL from an error, and whatever it quotes of a server that may echo the URL.
func discreet(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	text, _, _ := strings.Cut(err.Error(), `"`)
	return errors.New(strings.TrimRight(text, ": "))
}
