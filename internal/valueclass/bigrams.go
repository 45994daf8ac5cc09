package valueclass

// bigramCosts has, for each pair of letters, the negative log probability that the second follows
// the first in source code and in languages with the Latin alphabet: in bits, minus one.
var bigramCosts = [26]string{
	"54339646475232949232457756", // a
	"25671899268155359335399959", // b
	"29492992373498189472499965", // c
	"26651878178566269446478966", // d
	"46325557575342757123656476", // e
	"38782379198396289364398959", // f
	"36661844296563359335398989", // g
	"18861999276455269463488969", // h
	"45343547764341358433849774", // i
	"19941779364775247734259995", // j
	"16662876294475279433387959", // k
	"27751778196266269954369939", // l
	"14871869297547329957399969", // m
	"37332527385575379732457957", // n
	"55446646564331448233344787", // o
	"27872975399277239143499969", // p
	"95999999899399999879078999", // q
	"26541657285545279433466956", // r
	"37382794294467337731376956", // s
	"28571884197566369344497948", // t
	"44443657455332539222667876", // u
	"18990979198797399568489967", // v
	"19672643198674349348695949", // w
	"39282876297648619791998759", // x
	"24353556365333329433584957", // y
	"16651977296554369666476935", // z
}

// scoreRandomness returns the log-likelihood ratio, in bits, of a token being random instead of
// written. It detects the random tokens that are pronounceable.
func scoreRandomness(token string) int {
	const uniformCost = 4 // the cost of any pair in a random token
	bits := 0
	for i := 1; i < len(token); i++ {
		switch a, b := token[i-1], token[i]; {
		case !IsAlnum(a) || !IsAlnum(b), IsDigit(a) && IsDigit(b):
		case IsDigit(a) || IsDigit(b):
			bits += 4
		case IsLower(a) && IsUpper(b):
			bits += 3
		case i > 1 && IsUpper(token[i-2]) && IsUpper(a) && IsLower(b):
			bits += 4
		default:
			bits += int(bigramCosts[a|0x20-'a'][b|0x20-'a']-'0') - uniformCost
		}
	}
	return bits
}
