use proptest::prelude::*;

use super::*;

const CONFIG: &str = "apiVersion: devloop/v1\nkind: Config\n";
const SECRET: &str = "apiVersion: v1\nkind: Secret\n";
const WORKLOAD: &str = "apiVersion: apps/v1\nkind: Deployment\n";

fn error_at(name: &str, text: &str, line: usize, column: usize) -> Error {
    let file = Location::of_file(name).with_text(text);
    Error::new("wrong").at(&file.moved_to(line, column))
}

/// The line of `text` that has `§` in it, as shown, with the marked part between `«` and `»`.
fn shown(name: &str, text: &str) -> String {
    let (before, after) = text.split_once('§').unwrap();
    let lines = Vec::from_iter(before.split('\n'));
    let column = lines.last().unwrap().chars().count() + 1;
    let error = error_at(name, &format!("{before}{after}"), lines.len(), column);
    let (mut line, mark) = marked_line(error.location().unwrap()).unwrap();
    line.insert(mark.end, '»');
    line.insert(mark.start, '«');
    line
}

#[test]
fn an_ordinary_line_is_shown_whole_with_one_word_marked() {
    #[rustfmt::skip]
    let cases = [
        ("skaffold.yaml", CONFIG, "manifests: {§rawYml: [app.yaml]}", "manifests: {«rawYml»: [app.yaml]}"),
        ("a.yaml", CONFIG, "build:\n  artifacts:\n  - image: §web:1@sha256:ab", "  - image: «web:1@sha256:ab»"),
        ("a.yaml", CONFIG, "valuesFiles: [a.yaml, §'b c.yaml']", "valuesFiles: [a.yaml, «'b c.yaml'»]"),
        ("a.yaml", CONFIG, "buildArgs: {A: b}\ntarget: x\nnoCache: §maybe", "noCache: «maybe»"),
        ("a.yaml", WORKLOAD, "spec:\n  ports: §[{port: 80}", "  ports: «[»{port: 80}"),
        ("a.yaml", WORKLOAD, "a: b\n  c§: d", "  c«:» d"),
        ("a.yaml", SECRET, "data: {a: b}\n---\napiVersion: v1\nspec: §x", "spec: «x»"),
        ("a.yaml", "", "§apiVersion: v1\nkind: Secret", "«apiVersion»: v1"),
        ("kustomization.yaml", "", "resources:\n- §gone.yaml", "- «gone.yaml»"),
        ("compose.yaml", "", "services:\n  web:\n    ports: [§80x]", "    ports: [«80x»]"),
        ("Dockerfile", "", "FROM a\n§COPY --from=b c /d", "«COPY» --from=b c /d"),
        (".dockerignore", "", "§a[", "«a[»"),
    ];
    for (name, start, rest, expected) in cases {
        assert_eq!(shown(name, &format!("{start}{rest}")), expected);
    }
}

/// Every value that must stay hidden has `hunter` in it.
#[rustfmt::skip]
const WITH_SECRETS: &[(&str, &str, &str)] = &[
    ("a.yaml", SECRET, "data:\n  a: hunter\n  b: \"hunter\n    hunter: x\"\nc: hunter"),
    ("a.yaml", SECRET, "stringData:\n  a: |\n    hunter: x\n\n    # hunter\n    - hunter\n  b: >-\n    hunter"),
    ("a.yaml", SECRET, "stringData:\n  a: |\n-----BEGIN hunter-----\nhunter\nhunter==\n"),
    ("a.yaml", SECRET, "strngDta: {a: hunter, b: [hunter}\n\ta: hunter\n  a:hunter\n  a=hunter: x"),
    ("a.yaml", SECRET, "metadata:\n  annotations:\n    last: '{\"a\":\"hunter\"}'"),
    ("a.yaml", "", "{data: {a: hunter}, kind: Secret, apiVersion: v1}"),
    ("a.yaml", "", "apiVersion: v1 # hunter\nkind: Secert\ndata:\n  a: hunter\n b: hunter\n"),
    ("a.yaml", "", "apiVersion: v1\nkind: List\nitems:\n- data: {a: hunter}\n  kind: Secret\n- {kind: Secret, stringData: {a: hunter}}"),
    ("a.json", "", "{\n\"apiVersion\": \"v1\",\n\"data\": {\n\"a\": \"hunter\",\n\"b\": \"hunter\",\n\"c\": \"hunter\"\n}}"),
    ("a.json", "", "{\"apiVersion\":\"v1\",\"data\":{\"a\":\"hunter\"}}"),
    ("patch.yaml", "", "- op: add\n  path: /data/a\n  value: hunter"),
    ("kustomization.yaml", "", "secretGenerator:\n- name: a\n  literals:\n  - a=hunter\n  - hunter\n  - 'a: hunter'"),
    ("kustomization.yaml", "", "secretGenerator: [{name: a, literls: [hunter]}]"),
    ("kustomization.yaml", "", "secertGenerator:\n- litrals:\n  - hunter"),
    ("kustomization.yaml", "", "patches:\n- patch: |-\n    - op: add\n      hunter: x\n- patch: '[{a: hunter}]'"),
    ("kustomization.yaml", "", "patchesStrategicMerge:\n- |-\n  a:\n    hunter: x"),
    ("a.yaml", WORKLOAD, "env:\n- name: A\n  value: hunter\n- {name: B, valeu: hunter}\nvaleu: hunter"),
    ("a.yaml", WORKLOAD, "args: [-p, hunter,\nhunter]\ncommand:\n- hunter"),
    ("a.yaml", CONFIG, "docker:\n  buildArgs:\n    a: hunter\n  b: hunter\n  NPM: hunter"),
    ("a.yaml", CONFIG, "docker: {buildAgrs: {a: hunter}}"),
    ("a.yaml", CONFIG, "buildArgs {a: hunter}"),
    ("a.yaml", CONFIG, "setVaules:\n  db.pw: hunter\noverrides:\n  a:\n    b: hunter"),
    ("a.yaml", CONFIG, ".shared: &a hunter\n.more: &b\n  c: hunter"),
    ("a.yaml", CONFIG, "repo: https://me:hunter/x@example.com/a\npath: http://example.com/a?t=1&hunter\nb: me:hunter@tcp(db)"),
    ("a.yaml", CONFIG, "a: b # hunter\n# c: hunter\nd: [--set, e=hunter]"),
    ("config", "", "apiVersion: v1\nkind: Config\nusers:\n- user:\n    token: hunter\nx: y\nz: hunter"),
    ("values.yaml", "", "apiVersion: v1\ndb:\n  pw: hunter"),
    ("prod.yaml", "", "db:\n  pw: hunter\n  list: [hunter]\n  long: a\n    hunter"),
    (".env", "", "A=hunter\nhunter\nB=\"a\nhunter\"\nC: hunter"),
    ("compose.env", "", "hunter\nb: hunter"),
    ("compose.yaml", "", "services:\n  db:\n    environment:\n      - A=hunter\n      - hunter\n    healthcheck:\n      test: mysql -phunter"),
    ("Dockerfile", "", "ARG A=hunter\nFROM a\nenv B hunter\nENV C=a \\\n# c\n  from hunter\nRUN x hunter\nENVV D=hunter\nhunter"),
    ("Dockerfile", "", "FROM a\nCOPY <<EOF /a\nuser hunter\nEOF\nADD https://me:hunter@example.com/a /b"),
];

#[test]
fn no_line_shows_a_secret_wherever_the_mark_is() {
    for (name, start, rest) in WITH_SECRETS {
        for line_end in ["\n", "\r\n", "\r"] {
            let text = format!("{start}{rest}");
            for (index, line) in text.lines().enumerate() {
                for column in [1, line.len() / 2 + 1, line.len()] {
                    let error = error_at(name, &text.replace('\n', line_end), index + 1, column);
                    let excerpt = of(&error, false).unwrap_or_default();
                    assert_eq!(excerpt.is_empty(), line.is_empty(), "{line}");
                    assert!(!excerpt.contains("hunter"), "{text}\n{excerpt}");
                }
            }
        }
    }
}

#[test]
fn a_hidden_value_keeps_its_key_and_takes_the_mark() {
    let secret = format!("{SECRET}stringData:\n  password: ab§: cd");
    assert_eq!(shown("a.yaml", &secret), "  password: «***»");
    let config = format!("{CONFIG}docker: {{§buildArg: {{A: b}}}}");
    assert_eq!(shown("a.yaml", &config), "docker: {«buildArg»: ***");
    assert_eq!(shown("Dockerfile", "§ENV A=b"), "«ENV» A=***");
}

#[test]
fn the_mark_stands_under_its_word_after_tabs_wide_and_control_characters() {
    let text = format!("{CONFIG}a:\t日本\u{1b}[2J\u{202e} bad");
    let excerpt = of(&error_at("a.yaml", &text, 3, 12), false).unwrap();
    let expected = [
        r"  |",
        r"3 | a:    日本\u{1b}[2J\u{202e} bad",
        r"  |                             ^^^",
    ];
    assert_eq!(excerpt, expected.join("\n"));
}

#[test]
fn a_huge_line_is_cut_around_the_mark() {
    let items = "é, ".repeat(5000);
    let line = shown("a.yaml", &format!("{CONFIG}a: [{items}§bad, {items}]"));
    assert!(line.starts_with("...") && line.ends_with("..."), "{line}");
    assert!(line.contains("é, «bad», é") && line.chars().count() < 140);
}

#[test]
fn a_place_that_the_text_does_not_have_shows_nothing() {
    for (line, column) in [(0, 0), (3, 1), (9, 1), (2, 40)] {
        assert_eq!(of(&error_at("a.yaml", CONFIG, line, column), false), None);
    }
    let unread = Location::of_file("Cargo.toml").moved_to(1, 1);
    assert_eq!(of(&Error::new("wrong").at(&unread), false), None);
}

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn any_text_gives_a_printable_excerpt_or_none(
        name in "compose.yaml|Dockerfile|a.yaml",
        text in "(env|a|é|日|: |:|- |-|#| |\t|\u{a0}|\n|\r|\"|\\[|\\||=|&|@|\u{1b}|\u{301}|ENV ){0,24}",
        line in 0..4usize,
        column in 0..12usize,
    ) {
        let excerpt = of(&error_at(&name, &text, line, column), false).unwrap_or_default();
        prop_assert_eq!(printable(&excerpt), excerpt);
    }
}
