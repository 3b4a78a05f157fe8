use proptest::prelude::*;

use super::*;

fn fill(text: &str) -> Result<String> {
    expand(
        text,
        &Vars::from([
            ("BRANCH".to_owned(), "Feature/Big_one".to_owned()),
            ("EMPTY".to_owned(), String::new()),
        ]),
    )
}

#[test]
fn functions_give_what_they_give_in_skaffold() {
    let cases = [
        ("{{.UNSET}}", "<no value>"),
        (
            r#"{{.UNSET | default "a"}}{{default "b" .EMPTY}}{{default "c" "d"}}"#,
            "abd",
        ),
        (r#"[{{index . "UNSET"}}{{env "DEVLOOP_UNSET"}}]"#, "[]"),
        (
            r#"{{.BRANCH | lower | replace "/" "-" | trunc 9}}"#,
            "feature-b",
        ),
        (
            r#"{{regexReplaceAll "[^a-z]+" (lower .BRANCH) "-"}}"#,
            "feature-big-one",
        ),
        (
            r#"{{coalesce .UNSET .EMPTY "x"}} {{ternary "y" "n" (empty .EMPTY)}}"#,
            "x y",
        ),
        (
            r#"{{splitList "/" .BRANCH | last}} {{(split "/" .BRANCH)._0}}"#,
            "Big_one Feature",
        ),
        (
            r#"{{substr 1 3 "abcd"}} {{trimPrefix "a" "aab"}} {{trimAll "-_" "-a_"}}"#,
            "bc ab a",
        ),
        (
            r#"{{list 1 "b" | join ","}} {{has "b" (list "b")}} {{toJson (list 1 "b")}}"#,
            r#"1,b true [1,"b"]"#,
        ),
        (
            r#"{{kebabcase "HTTPServer"}} {{snakecase "myBig one"}} {{title "a b-c"}}"#,
            "http-server my_big_one A B-C",
        ),
        (
            r#"{{base "a/b.c"}} {{dir "a/b.c"}} {{ext "a.x/b.c"}}"#,
            "b.c a .c",
        ),
        (
            r#"{{b64enc "hi"}} {{b64dec "aGk="}} {{sha256sum "" | trunc 8}}"#,
            "aGk= hi e3b0c442",
        ),
        (
            r#"{{add 1 "2" 3}} {{div 7 2}} {{max 1 5}} {{quote "a" 1}}"#,
            r#"6 3 5 "a" "1""#,
        ),
        (
            r#"{{if eq .EMPTY ""}}{{cmd "echo" "a  b;"}}{{end}}"#,
            "a  b;",
        ),
        (r#"{{if eq .UNSET "a"}}yes{{else}}no{{end}}"#, "no"),
    ];
    for (text, expected) in cases {
        assert_eq!(fill(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn dates_versions_and_dictionaries_give_what_they_give_in_skaffold() {
    #[rustfmt::skip]
    let cases = [
        (r#"{{dateInZone "Jan 2 15:04 MST" 1700000000 "UTC"}}"#, "Nov 14 22:13 UTC"),
        (r#"{{toDate "2006-01-02T15:04:05Z07:00" "2024-02-29T10:11:12.5Z"}}"#, "2024-02-29 10:11:12.5 +0000 UTC"),
        (r#"{{toDate "2006-01-02 -07:00" "1970-01-02 +01:00" | dateModify "-1.5h" | unixEpoch}}"#, "77400"),
        (r#"{{$t := toDate "Jan 2 06 3pm" "Mar 1 24 7pm"}}{{$t.YearDay}} {{$t.Format "Mon 15"}} {{with $t}}{{.Day}}{{end}}"#, "61 Fri 19 1"),
        (r#"{{toDate "2006-01-02" "2023-02-29"}}"#, "0001-01-01 00:00:00 +0000 UTC"),
        (r#"{{gt now.UTC.Year 2024}} {{now | dateModify "-90m30s" | ago | trunc 5}}"#, "true 1h30m"),
        (r#"{{semver "v1.2"}} {{(semver "1.2.3-rc.1").Prerelease}} {{(semver "1.2.3").IncMinor}}"#, "1.2.0 rc.1 1.3.0"),
        (r#"{{semver "1.10.0" | (semver "1.2.3").Compare}}"#, "-1"),
        (r#"{{range list "^0.2" "~0.2" "0.x" "1 - 2" ">=0.1, <0.3 || 0.9"}}{{semverCompare . "0.9.0"}} {{end}}"#, "true false true false true "),
        (r#"{{semverCompare ">1" "2.0.0-rc"}} {{semverCompare ">1.0.0-0" "2.0.0-rc"}}"#, "false true"),
        (r#"{{$d := dict "a" 1}}{{range list "x" "y"}}{{$_ := set $d . 2}}{{end}}{{$_ := unset $d "a"}}{{$d}}"#, "map[x:2 y:2]"),
        (r#"{{merge (dict "a" 1 "b" "" "n" (dict "x" 1)) (dict "a" 2 "b" 2 "n" (dict "y" 2))}}"#, "map[a:1 b:2 n:map[x:1 y:2]]"),
        (r#"{{toJson (pick (dict "a" "<" "b" 1) "a")}} {{splitn "," 2 "a,b,c"}}"#, r#"{"a":"\u003c"} map[_0:a _1:b,c]"#),
        (r#"{{concat (until 3) (untilStep 3 0 -2) | uniq | reverse}} {{without (list 1 2) 1}}"#, "[3 2 1 0] [2]"),
        (r#"{{abbrevboth 5 10 "1234 5678 9123"}} {{camelcase "HTTP_server"}} {{wrapWith 3 "|" "abcd e"}}"#, "...5678... httpServer abc|d e"),
        (r#"{{kebabcase "Bld4Floor3rd"}} {{snakecase "http2m3s v1.2"}} {{base "/"}}"#, "bld4-floor-3rd http_2m3s_v1.2 /"),
        (r#"{{toDate "2006-01-02 -07:00" "2024-01-02 +05:17"}}"#, "2024-01-02 00:00:00 +0517 +0517"),
        (r#"{{round 123.555 2}} {{toDecimal "0777"}} {{adler32sum "hello"}} {{b32enc "hi"}}"#, "123.56 511 103547413 NBUQ===="),
        (r#"{{clean "/../a//b/../c/."}} {{dir "a/../b/c"}} {{kindOf (list)}}"#, "/a/c b slice"),
        (r#"{{$u := urlParse "HTTPS://u@Host:443/a%20b?c#d"}}{{$u.hostname}} {{$u.path}} {{urlJoin $u}}"#, "Host /a b https://u@Host:443/a%20b?c#d"),
    ];
    for (text, expected) in cases {
        assert_eq!(fill(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_fault_says_what_it_is() {
    let cases = [
        ("{{uper .BRANCH}}", "did you mean `upper`?"),
        ("{{if false}}{{(lowr 1).A}}{{end}}", "did you mean `lower`?"),
        (
            r#"{{genCA "a" 1}}"#,
            "does not implement the template function `genCA`",
        ),
        (
            r#"{{$d := dict}}{{set $d.a "b" 1}}"#,
            "changes only a variable",
        ),
        (r#"{{(semver "1").Format "a"}}"#, "there is no `.Format`"),
        ("{{.BRANCH", "broken template"),
        ("{{trunc 1}}", "`trunc`: it takes 2 arguments, not 1"),
        ("{{div 1 0}}", "not a number"),
        (r#"{{repeat 9999999999 "a"}}"#, "larger than 1 MiB"),
        (
            r#"{{cmd "devloop-no-such-program"}}"#,
            "devloop-no-such-program",
        ),
    ];
    for (text, expected) in cases {
        let error = format!("{:#}", fill(text).unwrap_err());
        assert!(error.contains(expected), "{text}: {error}");
    }
    assert!(
        expand_strict("{{.DEVLOOP_UNSET}}", &Vars::new())
            .unwrap_err()
            .message()
            .contains("`DEVLOOP_UNSET`")
    );
}

#[test]
fn a_template_that_grows_without_bound_is_refused() {
    let big = r#"{{$a := repeat 1000000 "a"}}"#;
    let cases = [
        r#"{{$a := "a"}}{{range 60}}{{$a = print $a $a}}{{end}}"#.to_owned(),
        r#"{{$a := "a"}}{{range 60}}{{$a = printf "%s%s" $a $a}}{{end}}"#.to_owned(),
        r#"{{$a := list}}{{range 60}}{{$a = list $a $a}}{{end}}{{$a}}"#.to_owned(),
        r#"{{define "a"}}{{if lt . 60}}{{template "a" add1 .}}{{template "a" add1 .}}{{end}}{{end}}{{template "a" 0}}"#.to_owned(),
        "{{until 9999999999}}".to_owned(),
        r#"{{$a := dict}}{{range 60}}{{$a = dict "a" $a "b" $a}}{{end}}"#.to_owned(),
        [big, "{{wrapWith 1 $a $a}}"].concat(),
        [big, "{{range 99999}}{{$a}}{{end}}"].concat(),
        [big, r#"{{replace "a" $a $a}}"#].concat(),
        [big, r#"{{regexReplaceAll "a" $a $a}}"#].concat(),
        [big, r#"{{join $a (splitList "" (repeat 9999 "b"))}}"#].concat(),
    ];
    for text in cases {
        let error = fill(&text).unwrap_err();
        assert!(error.message().contains("MiB"), "{text}: {error}");
    }
    let ordinary =
        r#"{{define "a"}}{{printf "%03d|%s" . "<"}}{{end}}{{template "a" 7}}{{html "<"}}"#;
    assert_eq!(fill(ordinary).unwrap(), "007|<&lt;");
}

#[test]
fn output_templates_have_skaffolds_own_functions() {
    let data = serde_json::json!({"Names": ["a", "b"]});
    assert_eq!(
        format(r#"{{join .Names "+"}} {{json .}}"#, &data).unwrap(),
        r#"a+b {"Names":["a","b"]}"#
    );
}

fn call() -> impl Strategy<Value = String> {
    let names: Vec<_> = functions::for_config()
        .into_keys()
        .filter(|name| !matches!(&**name, "cmd" | "getHostByName"))
        .collect();
    let arguments = r#"( (\.BRANCH|\.UNSET|\.|-1|0|3|9223372036854775807|"é\("|""|nil|now|\(dict\)|\(list\))){0,4}"#;
    (prop::sample::select(names), arguments)
        .prop_map(|(name, arguments)| format!("{{{{{name}{arguments}}}}}"))
}

proptest! {
    #![proptest_config(crate::testing::seeded(3000))]

    #[test]
    fn no_function_panics(text in call()) {
        let fault = fill(&text).err().map(|error| error.to_string()).unwrap_or_default();
        prop_assert!(!fault.contains("panicked"), "{fault}");
    }

    #[test]
    fn what_does_not_parse_does_not_run(text in r#"(\{\{|\}\}|if |end|range |else|\.A|\$|:=|[-|()"'`é 1]|/\*){0,12}"#) {
        prop_assert!(check(&text).is_ok() | fill(&text).is_err());
    }
}
