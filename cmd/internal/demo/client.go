package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/uuid"
)

// A shopClient simulates the tester's browser. After an error it sends no further request.
type shopClient struct {
	ctx    context.Context
	client http.Client
	origin string
	err    error
}

// RunPurchase signs in at origin, orders a mug and pays for it.
func RunPurchase(ctx context.Context, transport http.RoundTripper, origin string) error {
	c := &shopClient{ctx: ctx, origin: origin}
	c.client.Transport = transport
	c.client.Jar, c.err = cookiejar.New(nil)

	page := c.send(http.MethodGet, "/", "", nil)
	form := url.Values{"csrf": {findSubmatch(page, `name="csrf" value="(\w+)"`)}, "user": {User}, "password": {Password}}
	page = c.send(http.MethodPost, "/login", form.Encode(), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})

	api := http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + findSubmatch(page, `"api-token" content="(\w+)"`)}}
	idempotent := api.Clone()
	idempotent.Set("Idempotency-Key", uuid.NewString())
	responseBody := c.send(http.MethodPost, "/api/orders", fmt.Sprintf(`{"product_id":%s,"quantity":1}`, findSubmatch(page, `"(\d+)"><b>Blue mug`)), idempotent)
	var o order
	if c.err == nil {
		c.err = json.Unmarshal([]byte(responseBody), &o)
	}
	c.send(http.MethodPost, fmt.Sprintf("/api/orders/%d/pay", o.ID), fmt.Sprintf(`{"pay_code":%q}`, o.PayCode), api)
	return c.err
}

func findSubmatch(page, pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(page); match != nil {
		return match[1]
	}
	return ""
}

func (c *shopClient) send(method, path, body string, header http.Header) (responseBody string) {
	if c.err == nil {
		responseBody, c.err = c.roundTrip(method, path, body, header)
	}
	return responseBody
}

func (c *shopClient) roundTrip(method, path, body string, header http.Header) (string, error) {
	request, err := http.NewRequestWithContext(c.ctx, method, c.origin+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if header != nil {
		request.Header = header.Clone()
	}
	response, err := c.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	return string(responseBody), err
}
