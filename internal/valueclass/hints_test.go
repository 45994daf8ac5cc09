package valueclass

import (
	"strings"
	"testing"
)

func TestGetHint(t *testing.T) {
	for expected, names := range map[Hint]string{
		PasswordHint: "password user[pass] PasswordTextBox password_raw newPin smsCode 2fa_code recovery_codes security_answer パスワード password2 passwordConfirmation wsse:Password PWD client_secret mot_de_passe",
		TokenHint:    "access_token X-API-Key JSESSIONID csrfmiddlewaretoken _xsrf id_token_hint Authorization",
		SessionHint:  "sid auth",
		KeyHint:      "code postal_code AccountKey",
		AccountHint:  "username user_name emailAddress",
		NoHint:       "passenger Idempotency-Key answer shipping 42 token_type password_policy compass author spin secretary",
	} {
		for name := range strings.FieldsSeq(names) {
			if actual := GetHint(name); actual != expected {
				t.Errorf("GetHint(%q) = %d, expected %d", name, actual, expected)
			}
		}
	}
}
