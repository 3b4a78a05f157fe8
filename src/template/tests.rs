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
fn a_fault_says_what_it_is() {
    let cases = [
        ("{{uper .BRANCH}}", "did you mean `upper`?"),
        ("{{if false}}{{(lowr 1).A}}{{end}}", "did you mean `lower`?"),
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
        .filter(|name| name != "cmd")
        .collect();
    let arguments =
        r#"( (\.BRANCH|\.UNSET|\.|-1|0|3|9223372036854775807|"é\("|""|nil|\(list\))){0,4}"#;
    (prop::sample::select(names), arguments)
        .prop_map(|(name, arguments)| format!("{{{{{name}{arguments}}}}}"))
}

proptest! {
    #![proptest_config(crate::testing::seeded(600))]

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
