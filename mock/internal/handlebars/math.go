package handlebars

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

var decimalSyntax = regexp.MustCompile(`^[-+]?\d{1,100}(?:\.(\d{1,100}))?$`)

// applyOperator implements the math helper with the decimal places of java.math.BigDecimal.
func applyOperator(c *call) (value, error) {
	var operands [2]big.Rat
	var scales [2]int
	for i := range operands {
		text := strings.TrimSpace(c.getText(2 * i))
		m := decimalSyntax.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("math: %.40q is not a number", text)
		}
		operands[i].SetString(text)
		if m[1] != "" { // WireMock parses it as a double
			scales[i] = max(1, len(strings.TrimRight(m[1], "0")))
		}
	}
	a, b, scale := &operands[0], &operands[1], max(scales[0], scales[1])
	switch operator := c.getText(1); {
	case operator == "+":
		a.Add(a, b)
	case operator == "-":
		a.Sub(a, b)
	case operator == "*" || operator == "x":
		a.Mul(a, b)
		scale = scales[0] + scales[1]
	case operator == "/" && b.Sign() != 0:
		a.Quo(a, b)
		scale = scales[0]
	case operator == "%" && b.Sign() != 0:
		quotient := new(big.Rat).Quo(a, b)
		quotient.SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
		a.Sub(a, quotient.Mul(quotient, b))
	default:
		return nil, fmt.Errorf("math: invalid operator %q, or division by zero", operator)
	}
	text := a.FloatString(scale)
	for strings.HasSuffix(text, "0") && scale > 1 { // the result is a double
		text, scale = text[:len(text)-1], scale-1
	}
	return number(text), nil
}
