//! Volumes, as files that are copied into a container before it starts. Nothing is mounted.
//!
//! So a ConfigMap's later changes do not arrive, and any other volume is an empty folder of the
//! container's own.

use serde_json::Value;
use tar::{Builder, EntryType, Header};

use super::pod::Pod;
use super::{Result, docker, items, settings, text};

const DEFAULT_MODE: u64 = 0o644;

struct File {
    path: String,
    mode: u64,
    content: String,
}

/// Fails in the kubelet's words while a volume's source is missing.
pub async fn check(pod: &Pod) -> Result<()> {
    for volume in items(&pod.spec()["volumes"]) {
        let failed = |error| {
            format!(
                "MountVolume.SetUp failed for volume {} : {error}",
                volume["name"]
            )
        };
        files(pod, volume).await.map_err(failed)?;
    }
    Ok(())
}

pub async fn copy_in(pod: &Pod, spec: &Value, container: &str) -> Result<()> {
    let mut archive = Builder::new(Vec::new());
    for mount in items(&spec["volumeMounts"]) {
        let volume = items(&pod.spec()["volumes"]).find(|it| it["name"] == mount["name"]);
        // The service account's token is projected into every pod.
        let Some(volume) = volume.filter(|it| it["projected"].is_null()) else {
            continue;
        };
        let place = text(&mount["mountPath"]).trim_matches('/');
        let files = files(pod, volume).await?;
        if let Some(file) = files.iter().find(|it| mount["subPath"] == it.path) {
            append(
                &mut archive,
                EntryType::Regular,
                place,
                file.mode,
                &file.content,
            )?;
            continue;
        }
        append(&mut archive, EntryType::Directory, place, 0o777, "")?;
        for File {
            path,
            mode,
            content,
        } in files
        {
            append(
                &mut archive,
                EntryType::Regular,
                &format!("{place}/{path}"),
                mode,
                &content,
            )?;
        }
    }
    if !archive.get_ref().is_empty() {
        docker::unpack(container, archive.into_inner()?).await?;
    }
    Ok(())
}

async fn files(pod: &Pod, volume: &Value) -> Result<Vec<File>> {
    let (kind, source) = match volume.get("secret") {
        Some(source) => ("secret", source),
        None => ("configmap", &volume["configMap"]),
    };
    let data = settings::data(pod, kind, source).await?;
    let mode = source["defaultMode"].as_u64().unwrap_or(DEFAULT_MODE);
    let file = |path: &str, content: &Value| File {
        path: path.into(),
        mode,
        content: text(content).into(),
    };
    if source["items"].is_null() {
        return Ok(data
            .iter()
            .map(|(key, content)| file(key, content))
            .collect());
    }
    let mut chosen = Vec::new();
    for item in items(&source["items"]) {
        match data.get(text(&item["key"])) {
            Some(content) => chosen.push(file(text(&item["path"]), content)),
            None if source["optional"] == true => {}
            None => {
                return Err(
                    format!("{kind} references non-existent key: {}", text(&item["key"])).into(),
                );
            }
        }
    }
    Ok(chosen)
}

fn append(
    archive: &mut Builder<Vec<u8>>,
    kind: EntryType,
    path: &str,
    mode: u64,
    content: &str,
) -> Result<()> {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode.try_into()?);
    header.set_size(content.len() as u64);
    Ok(archive.append_data(&mut header, path, content.as_bytes())?)
}
