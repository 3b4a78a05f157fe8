//! Questions on a terminal.

use crate::error::{Error, Result};
use crate::report;
use crate::text::printable;

/// The index of the answer, which is given by its number or by how it starts.
pub async fn one_of(question: &str, choices: &[String], default: usize) -> Result<usize> {
    let lines = choices.iter().zip(1..);
    let list: String = lines
        .map(|(it, number)| format!("  {number}. {it}\n"))
        .collect();
    let mut prompt = format!("\n{question}\n{list}");
    loop {
        let answer = line(prompt + &format!("Number [{}]: ", default + 1)).await?;
        let index = match answer.parse::<usize>() {
            _ if answer.is_empty() => Some(default),
            Ok(number) => number.checked_sub(1).filter(|it| *it < choices.len()),
            Err(_) => choices.iter().position(|it| it.starts_with(&answer)),
        };
        match index {
            Some(index) => return Ok(index),
            None => prompt = String::new(),
        }
    }
}

/// Enter alone says yes.
pub async fn yes_or_no(question: &str) -> Result<bool> {
    loop {
        match &*line(format!("{question} [Y/n] ")).await?.to_lowercase() {
            "" | "y" | "yes" | "1" => return Ok(true),
            "n" | "no" | "2" => return Ok(false),
            _ => {}
        }
    }
}

/// The end of the input is no answer, so it stops the command.
async fn line(prompt: String) -> Result<String> {
    let answer = report::ask(printable(&prompt)).await;
    Ok(answer.ok_or_else(Error::cancelled)??.trim().to_owned())
}
