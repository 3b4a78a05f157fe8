//! Seeded properties of patching, and damaged input for every reader.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{AllowedRenames, JsonPatch, merge_into};
use crate::event::Reporter;
use crate::kustomize::resource::Resource;
use crate::kustomize::session::{Session, SourceText};
use crate::kustomize::{Options, print, tree};
use crate::location::Location;
use crate::yaml::{Node, fuzz};

fn change(object: &Json, apply: impl FnOnce(&mut Resource, &Session)) -> Json {
    let (options, reporter) = (Options::default(), Reporter::default());
    let session = Session::new(&options, &reporter);
    let mut resource = Resource::new(
        Node::from_json(object, &Location::default()),
        &session.schema.borrow(),
    );
    apply(&mut resource, &session);
    tree::to_json(&resource.node).unwrap()
}

fn merged(object: &Json, patch: &Json) -> Json {
    change(object, |resource, session| {
        let patch = Node::from_json(patch, &Location::default());
        assert!(merge_into(resource, patch, AllowedRenames::default(), session).unwrap());
    })
}

fn patched(object: &Json, operations: &Json) -> Json {
    change(object, |resource, session| {
        let source = SourceText {
            text: operations.to_string(),
            start: Location::default(),
        };
        JsonPatch::read(&source, session)
            .unwrap()
            .apply(resource, session)
            .unwrap();
    })
}

fn named(random: &mut Rng, mut rest: impl FnMut(&mut Rng) -> (&'static str, Json)) -> Json {
    let mut names = ["a", "b", "c", "d"];
    random.shuffle(&mut names);
    let items = names[..random.usize(1..=4)].iter().map(|name| {
        let (key, value) = rest(random);
        json!({"name": name, key: value})
    });
    items.collect()
}

fn pod(containers: Json) -> Json {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": containers}})
}

fn any_pod(random: &mut Rng) -> Json {
    pod(named(random, |random| {
        (
            "env",
            named(random, |random| ("value", random.u8(..).to_string().into())),
        )
    }))
}

/// Container, variable and value.
fn variables(pod: &Json) -> std::collections::BTreeMap<String, &Json> {
    let containers = pod["spec"]["containers"].as_array().unwrap().iter();
    let all = containers.flat_map(|container| {
        let env = container["env"].as_array().unwrap().iter();
        env.map(move |one| {
            (
                format!("{}/{}", container["name"], one["name"]),
                &one["value"],
            )
        })
    });
    all.collect()
}

#[test]
fn a_merge_is_a_union_in_which_the_patch_wins_and_a_second_one_changes_nothing() {
    let mut random = Rng::with_seed(1);
    for _ in 0..fuzz::cases(300) {
        let (object, patch) = (any_pod(&mut random), any_pod(&mut random));
        let once = merged(&object, &patch);
        let mut expected = variables(&object);
        expected.extend(variables(&patch));
        assert_eq!(variables(&once), expected);
        assert_eq!(merged(&once, &patch), once);
    }
}

#[test]
fn a_delete_removes_its_item_alone() {
    let mut random = Rng::with_seed(2);
    for _ in 0..fuzz::cases(300) {
        let object = any_pod(&mut random);
        let mut containers = object["spec"]["containers"].as_array().unwrap().clone();
        let gone = containers.remove(random.usize(..containers.len()));
        let patch = pod(json!([{"name": gone["name"], "$patch": "delete"}]));
        assert_eq!(merged(&object, &patch), pod(containers.into()));
    }
}

#[test]
fn a_json_patch_and_its_inverse_cancel_out() {
    let mut random = Rng::with_seed(3);
    for _ in 0..fuzz::cases(300) {
        let object = any_pod(&mut random);
        let index = random.usize(..object["spec"]["containers"].as_array().unwrap().len());
        let path = format!(
            "/spec/containers/{index}{}",
            ["", "/env", "/env/0", "/env/0/value"][random.usize(..4)]
        );
        let away = patched(
            &object,
            &json!([{"op": "move", "from": path, "path": "/a~1b"}]),
        );
        assert_eq!(Some(&away["a/b"]), object.pointer(&path));
        assert_ne!(away["spec"], object["spec"]);
        let back = json!([{"op": "copy", "from": "/a~1b", "path": path}, {"op": "remove", "path": "/a~1b"}]);
        assert_eq!(patched(&away, &back), object);
    }
}

const FILES: [(&str, &str); 5] = [
    ("kustomization.yaml", "resources: [a.yaml]\nnamespace: ns\nconfigurations: [c.yaml]\nimages: [{name: 'r:1/a', tagSuffix: x}]
configMapGenerator: [{name: c, envs: [e.env], literals: ['j={\"a\": [1]}']}]\ncommonLabels: {a: b}
vars: [{name: V, objref: {version: v1, kind: Pod, name: p}, fieldref: {fieldPath: 'spec.containers[0].name'}}]
patches: [{path: p.yaml}, {target: {labelSelector: '!a'}, patch: '- {op: add, path: /spec, value: {}}'}]
replacements: [{sourceValue: '2', targets: [{select: {name: c}, fieldPaths: [data.j.a.0]}]}]"),
    ("a.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: p, labels: {a: c}}\nspec:\n  containers:\n  - name: a\n    image: r:1/a:2@sha256:b\n    args: [$(V), $$]\n    ports: [{containerPort: 1}]"),
    ("p.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: a\n    ports: [{containerPort: 1, protocol: TCP}, {$patch: merge}]"),
    ("c.yaml", "nameReference: [{kind: ConfigMap, fieldSpecs: [{path: 'spec/a\\/b[]/c', kind: Pod}]}]"),
    ("e.env", "# a\nA=1\r\nB"),
];

#[test]
fn a_damaged_project_renders_or_is_refused_with_a_place() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs_err::write(dir.path().join(name), text).unwrap();
    let render = || print(dir.path(), &Options::default(), &Reporter::default());
    FILES.iter().for_each(|(name, text)| write(name, text));
    render().unwrap();
    for (name, sound) in FILES {
        for text in fuzz::mutations(&[sound], 300) {
            write(name, &text);
            if let Err(error) = render() {
                assert!(error.location().is_some(), "{error} for {text:?}");
            }
        }
        write(name, sound);
    }
}
