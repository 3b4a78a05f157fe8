//! Reads all of an image's files from the archive that `docker save` prints.

use std::collections::HashMap;
use std::io::{self, Read};

use bytes::Bytes;
use serde_json::Value;
use tar::{Archive, EntryType};

use super::tree::{Tree, parent};
use crate::build::files::clean;
use crate::build::{Engine, blocking};
use crate::error::Result;
use crate::image::helper::{Entry, Kind};

const GZIP: &[u8] = &[0x1f, 0x8b];
/// In a layer, these names remove one path, or all that the lower layers have in a folder.
const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

pub async fn read(engine: &Engine, id: &str) -> Result<Tree> {
    let archive = engine
        .docker()
        .await
        .args(["save", "--", id])
        .bytes()
        .await?;
    blocking(move || Ok(merge(&archive.into())?)).await
}

fn merge(archive: &Bytes) -> io::Result<Tree> {
    let members: HashMap<_, _> = entries(archive)?.into_iter().collect();
    let content = |name: &str| {
        let mut path = absolute(name);
        // A layer that occurs twice is a link to its first place.
        if let Some(link) = members.get(&path).filter(|it| it.kind == Kind::Link) {
            let target = String::from_utf8_lossy(link.content.as_deref().unwrap_or_default());
            path = absolute(&format!("{}/{target}", parent(&path)));
        }
        let found = members.get(&path).and_then(|it| it.content.clone());
        found.ok_or_else(|| io::Error::other(format!("the image's archive lacks {name}")))
    };
    let manifest: Value = serde_json::from_slice(&content("manifest.json")?)?;
    let mut tree = Tree::default();
    for name in manifest[0]["Layers"].as_array().into_iter().flatten() {
        let mut layer = content(name.as_str().unwrap_or_default())?;
        if layer.starts_with(GZIP) {
            let mut unpacked = Vec::new();
            flate2::read::MultiGzDecoder::new(&layer[..]).read_to_end(&mut unpacked)?;
            layer = unpacked.into();
        }
        add_layer(&mut tree, entries(&layer)?);
    }
    Ok(tree)
}

fn add_layer(tree: &mut Tree, entries: Vec<(String, Entry)>) {
    let mut added = Vec::new();
    for (path, entry) in entries {
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        match name.strip_prefix(WHITEOUT) {
            Some(_) if name == OPAQUE => tree.remove_below(folder),
            Some(hidden) => {
                let hidden = format!("{folder}/{hidden}");
                tree.remove_below(&hidden);
                tree.0.remove(&hidden);
            }
            None if name.is_empty() => {}
            None => added.push((path, entry)),
        }
    }
    for (path, entry) in added {
        // Some builders leave out the folders.
        let folders = std::iter::successors(Some(parent(&path)), |it| Some(parent(it)));
        let missing = folders.take_while(|it| !it.is_empty() && !tree.0.contains_key(*it));
        for folder in Vec::from_iter(missing) {
            tree.insert(folder.to_owned(), implied_folder());
        }
        if entry.kind != Kind::Folder {
            tree.remove_below(&path);
        }
        tree.insert(path, entry);
    }
}

fn implied_folder() -> Entry {
    Entry {
        kind: Kind::Folder,
        mode: 0o755,
        uid: 0,
        gid: 0,
        size: 0,
        content: Some(Bytes::new()),
        stamp: None,
    }
}

/// A hard link becomes a file of its own.
fn entries(archive: &Bytes) -> io::Result<Vec<(String, Entry)>> {
    let mut found: Vec<(String, Entry)> = Vec::new();
    let mut places = HashMap::<String, usize>::new();
    let invalid = || io::Error::other("the image's archive is damaged");
    for member in Archive::new(io::Cursor::new(&archive[..])).entries_with_seek()? {
        let mut member = member?;
        let mut extensions = member.pax_extensions()?.into_iter().flatten().flatten();
        let has_capabilities = extensions.any(|it| it.key_bytes().ends_with(b".capability"));
        let path = absolute(&String::from_utf8_lossy(&member.path_bytes()));
        let target = member.link_name_bytes().unwrap_or_default();
        let header = member.header();
        let start = member.raw_file_position() as usize;
        let data = archive
            .get(start..)
            .and_then(|it| it.get(..member.size() as usize));
        let data = archive.slice_ref(data.ok_or_else(invalid)?);
        let (kind, content) = match header.entry_type() {
            EntryType::Regular if !has_capabilities => (Kind::File, data),
            EntryType::Directory => (Kind::Folder, Bytes::new()),
            EntryType::Symlink => (Kind::Link, Bytes::copy_from_slice(&target)),
            EntryType::Link => {
                let place = places.get(&absolute(&String::from_utf8_lossy(&target)));
                let (_, linked) = &found[*place.ok_or_else(invalid)?];
                (linked.kind, linked.content.clone().unwrap_or_default())
            }
            _ => (Kind::Special, data),
        };
        let id = |id: io::Result<u64>| u32::try_from(id.unwrap_or(0)).map_err(|_| invalid());
        let entry = Entry {
            kind,
            mode: header.mode()? & 0o7777,
            uid: id(header.uid())?,
            gid: id(header.gid())?,
            size: content.len() as u64,
            content: Some(content),
            stamp: None,
        };
        places.insert(path.clone(), found.len());
        found.push((path, entry));
    }
    Ok(found)
}

fn absolute(name: &str) -> String {
    format!("/{}", clean(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, content) in members {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, name, *content).unwrap();
        }
        archive.into_inner().unwrap()
    }

    #[test]
    fn later_layers_hide_and_replace_the_files_of_earlier_ones() {
        let files =
            |names: &str| archive(&Vec::from_iter(names.split(' ').map(|it| (it, &b""[..]))));
        let lower = files("a/x a-b b/x c/x/y d etc/hosts");
        let upper = files(".wh.a b/y b/.wh..wh..opq c");
        let mut packed = Vec::new();
        let mut packer = flate2::read::GzEncoder::new(&upper[..], Default::default());
        packer.read_to_end(&mut packed).unwrap();
        let manifest = br#"[{"Layers": ["lower", "blobs/upper"]}]"#;
        let image = archive(&[
            ("blobs/upper", &packed),
            ("lower", &lower),
            ("manifest.json", manifest),
        ]);
        let tree = merge(&image.clone().into()).unwrap();
        let paths = Vec::from_iter(tree.0.into_keys());
        assert_eq!(paths.join(" "), "/a-b /b /b/y /c /d /etc");
        assert!(merge(&Bytes::from(image).slice(..2000)).is_err());
    }
}
