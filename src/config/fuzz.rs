//! Seeded property tests of the whole reader.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value as Json, json};

use super::document::Document;
use super::version::Version;
use super::write::{self, Comments};
use super::{fix, profiles};
use crate::location::Location;
use crate::testing::seeded;
use crate::yaml::{self, Dialect, Node};

/// Valid up to skaffold/v1beta9.
const OLD: &str = "\
kind: Config # a note
build:
  artifacts:
    - image: a
      sync: {'src/***/*.js': app}
    # another
    - {image: b, jibMaven: {module: m, profile: p}}
deploy:
  kubectl:
    manifests: [a.yaml]
    remoteManifests: [deployment/a]
  kustomize: {path: k}
  helm:
    releases:
      - name: r
        values: {image: a}
        imageStrategy: {helm: {explicitRegistry: true}}
        setValues: {a: {b: [1]}}
profiles:
  - name: p
    deploy: {kustomize: {}}
    patches:
      - {op: add, path: /deploy/kubectl/manifests/-, value: b.yaml}
      - {path: /deploy/helm/releases/0/values/image, value: b}
      - {op: copy, from: /build/artifacts/0, path: /build/artifacts/-}
";

const WORDS: [&str; 16] = [
    "", "null", "{}", "[]", "0", "9", "-", "é", "/", "''", "a=b", "values", "sync", "move",
    "remove", "[[a]]",
];

/// `OLD` with some of its words swapped.
fn mutant() -> impl Strategy<Value = String> {
    let versions = prop_oneof![3 => Just("skaffold/v1beta9".to_owned()), 1 => select(Version::all().map(|version| version.to_string()).collect::<Vec<_>>())];
    (
        versions,
        prop::collection::vec((any::<Index>(), select(&WORDS[..])), 0..3),
    )
        .prop_map(|(version, swaps)| {
            let word = regex::Regex::new(r"\{[^{}]*\}|\[[^\[\]]*\]|\w+").unwrap();
            let step = regex::Regex::new(r"\w+").unwrap();
            let mut text = OLD.to_owned();
            for (count, (index, new)) in swaps.into_iter().enumerate() {
                let spans: Vec<_> = [&step, &word][count % 2]
                    .find_iter(&text)
                    .map(|found| found.range())
                    .collect();
                text.replace_range(index.get(&spans).clone(), new);
            }
            format!("apiVersion: {version}\n{text}")
        })
}

fn data() -> impl Strategy<Value = Json> {
    let text = "(yes|1.10|null|é| |  |\n|#|: |- |'|\"|\\{|\t|a|---){0,5}";
    let leaf = prop_oneof![text.prop_map(Json::from), Just(json!(null)), Just(json!(7))];
    leaf.prop_recursive(4, 20, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Json::from),
            prop::collection::vec((text, inner), 0..3)
                .prop_map(|fields| fields.into_iter().collect()),
        ]
    })
}

#[test]
fn the_unchanged_sample_is_valid() {
    let documents = Document::parse_all(
        &format!("apiVersion: skaffold/v1beta9\n{OLD}"),
        &Location::default(),
    )
    .unwrap();
    profiles::apply(&documents[0], &[&documents[0].written.profiles[0]]).unwrap();
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_config_loads_and_can_be_fixed_or_else_names_a_line(text in mutant()) {
        let file = Location::of_file("x.yaml");
        let loaded = Document::parse_all(&text, &file).and_then(|documents| {
            profiles::apply(&documents[0], &Vec::from_iter(&documents[0].written.profiles)).map(|_| documents)
        });
        match loaded {
            Err(error) => prop_assert!(error.location().is_some_and(|at| at.line > 0), "{error}"),
            Ok(old) => {
                let (fixed, _) = fix::fix(&text, &file, Version::newest_skaffold()).unwrap();
                let mut new = Document::parse_all(&fixed, &file).unwrap().remove(0).written;
                new.api_version.clone_from(&old[0].written.api_version);
                prop_assert_eq!(json!(new), json!(old[0].written));
                prop_assert_eq!(fixed.matches('#').count(), text.matches('#').count());
            }
        }
    }

    #[test]
    fn what_is_written_reads_back(value in data()) {
        let value = json!({"top": value, "after": 1});
        let text = write::to_text(&Node::from_json(&value, &Location::default()), Comments::default());
        let read = yaml::parse(&text, &Location::default(), Dialect::Kubectl).unwrap();
        prop_assert_eq!(read[0].to_json(Dialect::Kubectl).unwrap(), value, "{}", text);
    }
}
