package scenario_test

import (
	"strings"
	"testing"
)

func TestAssertionPathMustMatchRecording(t *testing.T) {
	for change, isRejected := range map[string]bool{
		`{exchange: 7, rules: [{expect: 'at("response/body/id") != ""'}]}`:                                               false,
		`{exchange: 7, rules: [{expect: 'at("response/body/di") != ""'}]}`:                                               true,
		`{exchange: 7, verdict: false, rules: [{expect: 'len(every("response/body/di")) == 0'}]}`:                        true,
		`{exchange: 7, rules: [{expect: 'at("response/body/error") == nil'}]}`:                                           false,
		`{exchange: 7, rules: [{if: 'at("response/status") == 409', expect: 'at("response/body/code") == 1'}]}`:          false,
		`{exchange: 7, verdict: false, remove: request/body/item, rules: [{expect: 'at("response/body/code") == 1'}]}`:   false,
		`{exchange: 7, verdict: false, remove: request/body/item, rules: [{expect: 'recorded("response/body/x") > 1'}]}`: true,
		`{exchange: 8, receive: 3, rules: [{expect: 'at("message/body/state") == "paid"'}]}`:                             false,
		`{exchange: 8, receive: 3, rules: [{expect: 'at("message/body/status") == "paid"'}]}`:                            true,
	} {
		_, err := bindScenario("recording: shop\nchanges: ["+change+"]", newShopSession())
		if (err != nil) != isRejected || isRejected && !strings.Contains(err.Error(), "matches nothing in the recorded") {
			t.Errorf("%s: error %v", change, err)
		}
	}
}
