//! Finds a call of an unknown function before anything runs, as Go does and the engine does not.

use gotmpl::FuncMap;
use gotmpl::parse::{Expr, ListNode, Node, PipeNode};

use super::sprig;
use crate::error::{Error, Result};

const GOS_OWN: [&str; 19] = [
    "and", "call", "eq", "ge", "gt", "html", "index", "js", "le", "len", "lt", "ne", "not", "or",
    "print", "printf", "println", "slice", "urlquery",
];

pub fn check(body: &ListNode, functions: &FuncMap) -> Result<()> {
    let known = || functions.keys().map(String::as_str).chain(GOS_OWN);
    let mut called = Vec::new();
    add_block(body, &mut called);
    let Some(name) = called
        .into_iter()
        .find(|name| known().all(|known| known != *name))
    else {
        return Ok(());
    };
    Err(sprig::refusal(name).unwrap_or_else(|| {
        Error::new(format!("broken template: there is no function `{name}`"))
            .suggest(name, known())
            .hint(format!(
                "a variable is written `.{name}`; `cmd` runs any program"
            ))
    }))
}

fn add_block<'a>(block: &'a ListNode, called: &mut Vec<&'a str>) {
    for node in &block.nodes {
        match node {
            Node::Action(action) => add_pipe(&action.pipe, called),
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                add_pipe(&branch.pipe, called);
                add_block(&branch.body, called);
                branch
                    .else_body
                    .iter()
                    .for_each(|block| add_block(block, called));
            }
            _ => {}
        }
    }
}

fn add_pipe<'a>(pipe: &'a PipeNode, called: &mut Vec<&'a str>) {
    for mut argument in pipe.commands.iter().flat_map(|command| &command.args) {
        while let Expr::Chain(_, inner, _) = argument {
            argument = inner;
        }
        match argument {
            Expr::Identifier(_, name) => called.push(name.as_str()),
            Expr::Pipe(_, inner) => add_pipe(inner, called),
            _ => {}
        }
    }
}
