//! Checks the manual against the product: its links, its command lines and its tutorial.

mod command_lines;
mod page;
mod tutorial;

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::support::repository;
use page::Page;

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let pages = Page::all();
    let mut broken = Vec::new();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let Some(file) = page.target_of(link) else {
                broken.push(format!("{}: {link}: no such file", page.name));
                continue;
            };
            let Some((_, anchor)) = link.split_once('#') else {
                continue;
            };
            let target = pages.iter().find(|other| other.path == file);
            if !target.is_some_and(|target| target.anchors.contains(anchor)) {
                broken.push(format!("{}: {link}: no such heading", page.name));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_index_lists_every_page() {
    let index = Page::read("docs/README.md");
    let listed = index.links.iter().filter_map(|link| index.target_of(link));
    let listed: BTreeSet<_> = listed.collect();
    let missing: Vec<_> = Page::all()
        .into_iter()
        .filter(|page| Path::new(&page.name).starts_with("docs") && page.path != index.path)
        .filter(|page| !listed.contains(&page.path))
        .map(|page| page.name)
        .collect();
    assert!(missing.is_empty(), "docs/README.md lacks {missing:?}");
}

#[test]
fn troubleshooting_has_a_heading_for_every_error_code() {
    let source = fs_err::read_to_string(repository().join("src/error.rs")).unwrap();
    let arm = Regex::new(r#"Self::.* => "([a-z-]+)","#).unwrap();
    let codes = arm.captures_iter(&source).map(|arm| arm[1].to_owned());
    let codes: BTreeSet<_> = codes.collect();
    assert!(codes.contains("unreachable"), "`Code::name` has moved");
    assert_eq!(Page::read("docs/troubleshooting.md").heading_codes, codes);
}
