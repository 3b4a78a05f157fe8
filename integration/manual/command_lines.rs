//! Every `devloop` command line in the manual names commands and flags that exist.

use std::collections::BTreeMap;

use regex::Regex;

use super::page::Page;
use crate::support::Project;

/// What is wrong with these arguments, by the `--help` of the command that they start with.
fn fault(project: &Project, arguments: &str) -> Option<String> {
    let words = Vec::from_iter(arguments.split_whitespace().take_while(|it| *it != "--"));
    // Placeholders are in upper case.
    let is_name = |word: &&str| word.starts_with(char::is_lowercase);
    let command = Vec::from_iter(words.iter().copied().take_while(is_name)).join(" ");
    let help = project.devloop(&format!("{command} --help"));
    if help.code != Some(0) {
        return Some(format!("no command `{command}`"));
    }
    let is_part_of_flag = |letter: char| letter.is_alphanumeric() || letter == '-';
    let known = Vec::from_iter(help.stdout.split(|letter| !is_part_of_flag(letter)));
    let mut flags = words.iter().filter_map(|word| word.split('=').next());
    let unknown = flags.find(|it| it.len() > 1 && it.starts_with('-') && !known.contains(it));
    unknown.map(|flag| format!("no flag `{flag}`"))
}

/// The arguments of each call of devloop in the page's code.
fn calls(page: &Page) -> Vec<String> {
    let call = r#"(?:^|[;|(']|&&|run:|-- )\s*(?:\w+=\S+ )*devloop ([^#;|&>)'"]*)"#;
    let call = Regex::new(call).unwrap();
    let mut lines: Vec<&str> = page.spans.iter().map(String::as_str).collect();
    for block in &page.blocks {
        let all = block.text.lines();
        match block.language.as_str() {
            "console" => lines.extend(all.filter_map(|line| line.strip_prefix("$ "))),
            "sh" | "yaml" => lines.extend(all.filter_map(|line| line.split('#').next())),
            _ => {}
        }
    }
    let calls = lines.into_iter().flat_map(|line| call.captures_iter(line));
    calls.map(|call| call[1].trim().to_owned()).collect()
}

#[test]
fn the_manual_uses_only_commands_and_flags_that_exist() {
    let project = Project::new();
    for (wrong, expected) in [
        ("config sett", "no command `config sett`"),
        ("run -n a --live-mod=b", "no flag `--live-mod`"),
    ] {
        assert_eq!(fault(&project, wrong).as_deref(), Some(expected));
    }

    let mut pages_by_call = BTreeMap::new();
    for page in Page::all() {
        for call in calls(&page) {
            pages_by_call.insert(call, page.name.clone());
        }
    }
    assert!(pages_by_call.contains_key("dev --live"));
    let faults = Vec::from_iter(pages_by_call.iter().filter_map(|(call, page)| {
        let fault = fault(&project, call)?;
        Some(format!("{page}: `devloop {call}`: {fault}"))
    }));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
