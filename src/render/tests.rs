use std::path::Path;

use super::*;
use crate::config::{self, Selection};

const CONFIG: &str =
    "{apiVersion: devloop/v1, kind: Config, manifests: {rawYaml: [k], kustomize: {paths: [o]}}}";

fn pod(name: &str, image: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{image: {image}}}}}\n"
    )
}

fn write(dir: &Path, name: &str, text: &str) {
    let path = dir.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

async fn project() -> (tempfile::TempDir, Project) {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path().canonicalize().unwrap();
    write(&dir, "devloop.yaml", CONFIG);
    write(&dir, "k/1.yaml", &(pod("a", "x") + &pod("b", "web")));
    write(&dir, "k/2.yaml", &pod("c", "x"));
    write(&dir, "o/kustomization.yaml", "resources: [d.yaml]");
    write(&dir, "o/d.yaml", &pod("d", "x"));
    let selection = Selection {
        dir,
        ..Selection::default()
    };
    let (project, _) = config::load(&selection, &Reporter::default()).await;
    (folder, project.unwrap())
}

#[tokio::test]
async fn only_what_changed_becomes_a_new_object() {
    let (_folder, project) = project().await;
    let dir = &project.dir;
    let (reporter, mut renderer) = (Reporter::default(), Renderer::new(Options::default()));
    let mut seen: Vec<Arc<Object>> = Vec::new();
    let mut renew = async |image: &str| {
        let images = [("web".to_owned(), crate::image::Reference::parse(image)?)]
            .into_iter()
            .collect();
        let rendered = renderer.render(&project, &images, &reporter).await?;
        let is_new = |object: &&Arc<Object>| !seen.iter().any(|old| Arc::ptr_eq(old, object));
        let names: String = rendered
            .objects()
            .filter(is_new)
            .map(|object| &*object.id.name)
            .collect();
        seen = rendered.objects().cloned().collect();
        Result::<_>::Ok(names)
    };

    assert_eq!(renew("web:1").await.unwrap(), "abcd");
    assert_eq!(renew("web:1").await.unwrap(), "");
    assert_eq!(renew("web:2").await.unwrap(), "b");
    let edits = [
        ("k/1.yaml", pod("a", "z") + &pod("b", "web"), Some("a")),
        ("o/d.yaml", pod("d", "z"), Some("d")),
        ("k/0.yaml", pod("e", "x"), Some("e")),
        ("k/2.yaml", "[".to_owned(), None),
        ("k/2.yaml", pod("c", "x"), Some("")),
    ];
    for (file, text, expected) in edits {
        write(dir, file, &text);
        assert_eq!(
            renew("web:2").await.ok().as_deref(),
            expected,
            "{file}: {text}"
        );
    }
    let inputs = renderer.inputs();
    let is_watched = |name| inputs.iter().any(|input| input.covers(&dir.join(name)));
    assert_eq!(
        ["k/new.yaml", "o/d.yaml", "o/unused.yaml"].map(is_watched),
        [true, true, false]
    );
}

#[tokio::test]
async fn a_noted_edit_reads_that_file_alone_and_any_other_change_reads_all() {
    let (folder, project) = project().await;
    let dir = &project.dir;
    let (reporter, mut renderer) = (Reporter::default(), Renderer::new(Options::default()));
    let mut images_after = async |noted: &[&str]| {
        renderer.note_changes(&noted.iter().map(|name| dir.join(name)).collect());
        let rendered = renderer
            .render(&project, &Images::default(), &reporter)
            .await
            .unwrap();
        let images = rendered
            .objects()
            .filter_map(|object| object.body["spec"]["image"].as_str());
        images.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(images_after(&[]).await, "x web x x");
    write(dir, "k/1.yaml", &pod("a", "unnoted"));
    write(dir, "k/2.yaml", &pod("c", "noted"));
    assert_eq!(images_after(&["k/2.yaml"]).await, "x web noted x");
    std::fs::remove_file(folder.path().join("k/2.yaml")).unwrap();
    assert_eq!(images_after(&["k/2.yaml"]).await, "unnoted x");
    write(dir, "k/3.yaml", &pod("e", "new"));
    assert_eq!(
        images_after(&["k/1.yaml", "k/3.yaml"]).await,
        "unnoted new x"
    );
}
