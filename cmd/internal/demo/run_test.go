package demo

import (
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), &out, ""); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, expected := range []string{"csrf", "product_id", "order_id", "idempotency_key", "pay_code", "Wrong name or password."} {
		if !strings.Contains(out.String(), expected) {
			t.Errorf("no %q in\n%s", expected, &out)
		}
	}
	if strings.Contains(out.String(), Password) {
		t.Errorf("the password is in\n%s", &out)
	}
}
