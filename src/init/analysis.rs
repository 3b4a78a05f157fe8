//! The report of `--analyze`: every Dockerfile and image that the files name, chosen or not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::dockerfile::Dockerfile;
use super::found::Found;
use super::plain::{self, File};
use super::survey::documents;
use super::{images, paths};

/// Skaffold's older format and its newer one in one document. Only `images` cannot serve both.
pub fn analysis(found: &Found, images_as_objects: bool) -> Value {
    let is_real = |path: &&String| Dockerfile::read(path, "").is_ok();
    let dockerfiles: Vec<_> = found.dockerfiles.iter().filter(is_real).collect();
    let is_manifest = |path: &&String| !matches!(plain::read(path), File::Other);
    let manifests = found.data_files.iter().filter(is_manifest);
    let values = found.charts.iter().map(|it| paths::join(it, "values.yaml"));
    let files = manifests
        .chain(found.kustomizations.values())
        .cloned()
        .chain(values);
    let images = files.flat_map(|file| images::written_in(&documents(&file)));
    let images = images.filter(|image| image.digest.is_none());
    let images: BTreeSet<_> = images.map(|image| image.name).collect();

    let builder = |path| json!({"name": "Docker", "payload": {"path": path}});
    // A match is an image that a builder's own file names, which no Dockerfile does.
    let image = |name| match images_as_objects {
        true => json!({"name": name, "foundMatch": false}),
        false => json!(name),
    };
    json!({
        "dockerfiles": dockerfiles,
        "images": Value::from_iter(images.iter().map(image)),
        "builders": Value::from_iter(dockerfiles.iter().map(builder)),
    })
}
