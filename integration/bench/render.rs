//! Rendering, with no cluster in the way.

use std::cell::OnceCell;

use serde_json::json;

use crate::fixtures::{five_objects, write_crds, write_overlay, yaml};
use crate::support::Project;
use crate::tools::Tool::{self, Devloop, Kustomize, Skaffold};
use crate::{Bench, repeats, sized};

pub fn kustomize(bench: &mut Bench) {
    let project = Project::new();
    write_overlay(&project, "hundred", sized(100));
    write_overlay(&project, "thousand", sized(1000));
    let crds = format!(
        "Kustomize CRDs, {:.1} MB",
        write_crds(&project) as f64 / 1e6
    );
    let cases: [(&str, &str, &[Tool]); 3] = [
        (
            "Kustomize 100 services",
            "hundred/overlay",
            &[Devloop, Kustomize],
        ),
        // kustomize would take several minutes.
        ("Kustomize 1,000 services", "thousand/overlay", &[Devloop]),
        (&crds, "crds", &[Devloop, Kustomize]),
    ];
    for (name, folder, tools) in cases {
        let first_output = OnceCell::new();
        bench.each(tools, |results, tool| {
            let verb = if tool == Devloop {
                "kustomize"
            } else {
                "build"
            };
            for _ in repeats() {
                let (time, run) = tool.timed(&project, &format!("{verb} {folder}"));
                let is_same = *first_output.get_or_init(|| run.stdout.clone()) == run.stdout;
                assert!(is_same, "{name}: the tools print different text");
                results.add(name, None, tool, time);
            }
        });
    }
}

/// Ten modules, each of two plain files and a kustomization of three services.
pub fn modules(bench: &mut Bench) {
    const OBJECTS: usize = 10 * (2 * 5 + 3 * 3 + 1);
    let project = Project::with_cluster();
    let mut configs = Vec::new();
    for module in (0..10).map(|number| format!("module{number}")) {
        write_overlay(&project, &module, 3);
        for file in ["a", "b"] {
            let objects = five_objects(&format!("{module}-{file}"));
            project.write(&format!("{module}/plain/{file}.yaml"), objects);
        }
        configs.push(json!({
            "apiVersion": "skaffold/v4beta11",
            "kind": "Config",
            "metadata": {"name": module},
            "manifests": {
                "rawYaml": [format!("{module}/plain/*.yaml")],
                "kustomize": {"paths": [format!("{module}/overlay")]},
            },
        }));
    }
    project.write("skaffold.yaml", yaml(&configs));
    bench.each(&[Devloop, Skaffold], |results, tool| {
        for _ in repeats() {
            let (time, run) = tool.timed(&project, "render");
            assert_eq!(run.documents().len(), OBJECTS);
            results.add("Render ten modules", None, tool, time);
        }
    });
}
