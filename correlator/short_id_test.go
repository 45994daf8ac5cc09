package correlator_test

import "testing"

func TestShortIDWithoutADigitIsFoundByItsName(t *testing.T) {
	const id = "«KTYUXOH|Y5L7PIE»"
	for _, source := range []string{`{"theme":"dark","deviceId":"` + id + `"}`, `<html><script>var metadata = {theme: "dark", deviceId: "` + id + `"};</script></html>`} {
		actual, expected, a := replayFixture(t, "GET /\n200 ¦ "+source+"\n"+`POST /restart ¦ {"deviceId":"`+id+`"}`+"\n200")
		assertSent(t, actual, expected, a)
	}
}
