package valueclass

import (
	"strings"
	"testing"
)

func TestHasKeyEntropy(t *testing.T) {
	for expected, tokens := range map[bool]string{
		true:  "9f86d081884c7d65 botQm7Xc2Lp9Wv4Zr8Kt1Hn5 Qm7Xc2Lp-9Wv4Zr8K_t1Hn5Bd3 K7MQ2-XWD9P-4HZC3-NB8JF 0194b8a0-1c2d-7e3f-8a4b-5c6d7e8f9a0b",
		false: "9026030200004712 ten-ways-to-fold-a-map-in-2026 invoice-20240501-final getUserProfileV2Request 2024-05-01T10:00:00Z k7Qx2mV9",
	} {
		for token := range strings.FieldsSeq(tokens) {
			if HasKeyEntropy(token) != expected {
				t.Errorf("HasKeyEntropy(%q) = %t, expected %t", token, !expected, expected)
			}
		}
	}
}
