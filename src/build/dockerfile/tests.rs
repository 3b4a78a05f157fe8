//! What Dockerfiles of each shape are found to read.

use super::*;
use crate::build::fuzz;

const STAGES: &str = r#"ARG BASE=base
FROM $BASE AS deps
COPY go.mod go.sum ./
FROM base AS unused
COPY docs /docs
FROM Deps AS compile
ARG DIR=cmd
RUN --mount=type=cache,target=/c --mount=type=bind,source=${DIR}/web,target=/s make
FROM base
WORKDIR app
COPY --from=compile /out /bin/
COPY --from=tools:1 /t /t
COPY --chown=1:1 ["my static", "public"]
"#;

const HEREDOCS: &str = "FROM scratch\nRUN cat > f <<EOF && cat <<-'END'\nCOPY no /\nEOF\n\tCOPY neither /\n\tEND\n\
    COPY <<A one /x/\nFROM nowhere\nA\nRUN echo '<<B' $((1<<2))\nADD https://host.test/f two /x/\n";

fn read(text: &str, arguments: &[(&str, &str)], target: Option<&str>) -> Reading {
    let arguments = arguments
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect();
    let base = ImageConfig {
        working_dir: "/srv".into(),
        env: vec!["SUB=lib".into()],
        ..ImageConfig::default()
    };
    let triggered = ImageConfig {
        on_build: vec!["COPY package.json /p/".into()],
        ..ImageConfig::default()
    };
    Dockerfile::parse(text).read(
        &arguments,
        target,
        &[("base".into(), base), ("triggered".into(), triggered)].into(),
        Frontend::BuildKit,
    )
}

fn patterns(sources: &[CopySource]) -> Vec<&str> {
    sources
        .iter()
        .map(|source| source.pattern.as_str())
        .collect()
}

#[test]
fn only_the_stages_that_the_target_needs_count() {
    let reading = read(STAGES, &[("DIR", "tools")], None);
    assert_eq!(
        patterns(&reading.sources),
        ["go.mod", "go.sum", "tools/web", "my static"]
    );
    assert_eq!(
        patterns(&reading.copied_anywhere),
        ["go.mod", "go.sum", "docs", "my static"]
    );
    assert_eq!(Vec::from_iter(&reading.images), ["base", "tools:1"]);
    assert_eq!(
        patterns(&read(STAGES, &[], Some("unused")).sources),
        ["docs"]
    );
}

#[test]
fn a_destination_starts_at_the_working_folder_of_the_base() {
    let landed: Vec<_> = read(STAGES, &[], None)
        .in_image
        .into_iter()
        .map(|source| source.destination)
        .collect();
    assert_eq!(
        landed,
        [Some(Destination {
            path: "/srv/app/public".into(),
            is_folder: false,
            owner: Some("1:1".into()),
            mode: None,
        })]
    );
}

#[test]
fn sources_are_found_in_every_spelling() {
    let cases: [(&str, &[&str]); 13] = [
        (HEREDOCS, &["one", "two"]),
        (
            "from scratch\r\ncopy a \\\r\n# note\r\n\r\n  ../b /c/../d \\ \r\n /",
            &["a", "b", "d"],
        ),
        (
            "# syntax=mirror.test/docker/dockerfile:1-labs\n# escape=`\nFROM scratch\nCOPY a `\n b /\n",
            &["a", "b"],
        ),
        (
            "FROM base\nENV A=1 B=\"x y\"\nENV C two words\nCOPY $SUB/$A $B $C /\n",
            &["lib/1", "x y", "two words"],
        ),
        (
            "ARG G=g\nFROM scratch\nCOPY a$G /\nARG G\nCOPY b$G /\n",
            &["a", "bg"],
        ),
        ("FROM scratch\r\r\nCOPY a \\\r\r\n b /\r\r\n", &["a", "b"]),
        ("FROM scratch\nCOPY --from= a\u{a0}b /\n", &["a\u{a0}b"]),
        (
            "FROM scratch\nENV A=x,y\nRUN --mount='source=$A/a b',target=/m make\n",
            &["x,y/a b"],
        ),
        (
            "FROM scratch\nCOPY --parents --exclude=*.md src/./**/*.go /\n",
            &["src/**/*.go"],
        ),
        ("FROM triggered\nCOPY a /\n", &["package.json", "a"]),
        (
            "FROM scratch AS a\nONBUILD COPY late /\nFROM a\n",
            &["late"],
        ),
        (
            "FROM scratch\nCOPY a /\nFROM scratch\nCOPY --from=0 / /\n",
            &["a"],
        ),
        ("FROM scratch\nRUN --mount=target=/all make\n", &[""]),
    ];
    for (text, expected) in cases {
        assert_eq!(patterns(&read(text, &[], None).sources), expected, "{text}");
    }
}

#[test]
fn whatever_is_unclear_widens_the_inputs() {
    let cases = [
        (
            "FROM scratch\nARG TARGETARCH\nCOPY bin/app-$TARGETARCH /\n",
            "bin",
        ),
        ("FROM stranger\n", ""),
        ("# syntax=other/frontend\nFROM scratch\nCOPY a /\n", ""),
        ("FROM scratch\nINCLUDE more\nCOPY a /\n", ""),
        (
            "FROM scratch\nARG TARGETOS\nCOPY a/$TARGETOS/../../b /\n",
            "",
        ),
        ("# escape=`\nFROM scratch\nCOPY a/b\\c /\n", "a"),
        ("FROM scratch\nARG A=a B=$A\nCOPY src/$B /\n", "src"),
        ("FROM scratch\nRUN <<NEVER\nCOPY a /\n", ""),
        ("# syntax=another/frontend\nname: app\n", ""),
    ];
    for (text, expected) in cases {
        assert_eq!(
            patterns(&read(text, &[], None).sources),
            [expected],
            "{text}"
        );
    }
}

#[test]
fn fuzzed_files_never_name_a_source_outside_the_context() {
    fuzz::mutations(&[STAGES, HEREDOCS], |text| {
        for source in read(text, &[("DIR", "../..")], None).sources {
            assert!(
                !source.pattern.starts_with('/')
                    && !source.pattern.split('/').any(|name| name == ".."),
                "{text}"
            );
        }
    });
}
