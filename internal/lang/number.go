package lang

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// A Number is an exact decimal. It keeps its decimal places, so 10.50 + 1 is 11.50.
// The zero Number is 0.
type Number struct {
	units *big.Int // the value times ten to the power of scale
	scale int
}

const (
	// maxDigits bounds a number, since arithmetic takes more than linear time.
	maxDigits = 1000
	// quotientScale is the number of decimal places to which a non-terminating quotient is rounded.
	quotientScale = 16
)

var decimal = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$`)

func parseNumber(text string) (Number, bool) {
	if len(text) > maxDigits {
		return Number{}, false
	}
	m := decimal.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil || m[2]+m[3] == "" {
		return Number{}, false
	}
	units, _ := new(big.Int).SetString(m[1]+m[2]+m[3], 10) // digits only
	exponent, _ := strconv.Atoi(m[4])                      // 0 if absent
	n := Number{units, len(m[3]) - exponent}
	return n.rescale(max(n.scale, 0)), true
}

// NumberOf returns an integer as a Number.
func NumberOf(i int64) Number { return Number{units: big.NewInt(i)} }

func (n Number) toInt() *big.Int {
	if n.units == nil {
		return new(big.Int)
	}
	return n.units
}

func getPowerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func (n Number) toRat() *big.Rat { return new(big.Rat).SetFrac(n.toInt(), getPowerOfTen(n.scale)) }

// rescale returns n with scale decimal places, rounding halves away from zero.
func (n Number) rescale(scale int) Number {
	if scale == n.scale {
		return n
	}
	if scale > n.scale {
		return Number{new(big.Int).Mul(n.toInt(), getPowerOfTen(scale-n.scale)), scale}
	}
	return roundRational(n.toRat(), scale)
}

func roundRational(r *big.Rat, scale int) Number {
	units, _ := new(big.Int).SetString(strings.Replace(r.FloatString(scale), ".", "", 1), 10) // digits only
	return Number{units, scale}
}

func alignScales(a, b Number) (x, y *big.Int, scale int) {
	scale = max(a.scale, b.scale)
	return a.rescale(scale).toInt(), b.rescale(scale).toInt(), scale
}

// String formats the number without an exponent.
func (n Number) String() string {
	if n.scale == 0 {
		return n.toInt().String()
	}
	return n.toRat().FloatString(n.scale)
}

// MarshalJSON writes the number without quotes.
func (n Number) MarshalJSON() ([]byte, error) { return []byte(n.String()), nil }

// Cmp returns -1, 0 or 1 as n is less than, equal to or greater than m.
func (n Number) Cmp(m Number) int {
	x, y, _ := alignScales(n, m)
	return x.Cmp(y)
}

// Add returns n + m.
func (n Number) Add(m Number) Number {
	x, y, scale := alignScales(n, m)
	return Number{new(big.Int).Add(x, y), scale}
}

func (n Number) negate() Number { return Number{new(big.Int).Neg(n.toInt()), n.scale} }

// roundDown returns the greatest integer that is not above n.
func (n Number) roundDown() Number {
	return Number{units: new(big.Int).Div(n.toInt(), getPowerOfTen(n.scale))}
}

var (
	errZeroDivisor = errors.New("division by zero")
	errTooLarge    = errors.New("the result has more than " + strconv.Itoa(maxDigits) + " digits")
)

// applyOperator applies an arithmetic operator.
func applyOperator(operator string, a, b Number) (Number, error) {
	if (operator == "/" || operator == "%") && b.toInt().Sign() == 0 {
		return Number{}, errZeroDivisor
	}
	switch operator {
	case "+":
		return a.Add(b), nil
	case "-":
		return a.Add(b.negate()), nil
	case "*":
		if a.toInt().BitLen()+b.toInt().BitLen() > 4*maxDigits || a.scale+b.scale > maxDigits {
			return Number{}, errTooLarge
		}
		return Number{new(big.Int).Mul(a.toInt(), b.toInt()), a.scale + b.scale}, nil
	case "%":
		x, y, scale := alignScales(a, b)
		return Number{new(big.Int).Rem(x, y), scale}, nil
	case "/":
		quotient := new(big.Rat).Quo(a.toRat(), b.toRat())
		findLocations, exact := quotient.FloatPrec()
		if !exact || findLocations > maxDigits {
			findLocations = quotientScale
		}
		return roundRational(quotient, max(findLocations, a.scale-b.scale)), nil
	}
	exponent, err := Int(b)
	switch {
	case err != nil || exponent < 0:
		return Number{}, errors.New("invalid exponent: expected a non-negative integer")
	case exponent > 4*maxDigits || exponent*int64(a.toInt().BitLen()+a.scale) > 4*maxDigits:
		return Number{}, errTooLarge
	}
	return Number{new(big.Int).Exp(a.toInt(), big.NewInt(exponent), nil), a.scale * int(exponent)}, nil
}
