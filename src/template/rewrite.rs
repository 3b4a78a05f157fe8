//! Rewrites a parsed template where Sprig needs what the engine lacks: methods, and dictionaries
//! that change in place.

use gotmpl::parse::{CommandNode, Expr, ListNode, Node, PipeNode};

use super::sprig::{CALL_METHOD, is_method};
use crate::error::{Error, Result};

/// With `has_methods`, a field such as `.Year` becomes a call.
pub fn for_sprig(block: &mut ListNode, has_methods: bool) -> Result<()> {
    for node in &mut block.nodes {
        match node {
            Node::Action(action) => rewrite_pipe(&mut action.pipe, has_methods)?,
            Node::Template(call) => {
                (call.pipe.iter_mut()).try_for_each(|pipe| rewrite_pipe(pipe, has_methods))?;
            }
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                rewrite_pipe(&mut branch.pipe, has_methods)?;
                for block in std::iter::once(&mut branch.body).chain(&mut branch.else_body) {
                    for_sprig(block, has_methods)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn rewrite_pipe(pipe: &mut PipeNode, has_methods: bool) -> Result<()> {
    for command in &mut pipe.commands {
        for argument in &mut command.args {
            rewrite_inner_pipe(argument, has_methods)?;
        }
        assign_changed_dictionary(command)?;
        if !has_methods {
            continue;
        }
        for index in (0..command.args.len()).rev() {
            match method_call(&command.args[index]) {
                // What follows a method are its arguments.
                Some(call) if index == 0 => drop(command.args.splice(..1, call.args)),
                Some(call) => command.args[index] = in_parentheses(call),
                None => {}
            }
        }
    }
    Ok(())
}

fn rewrite_inner_pipe(argument: &mut Expr, has_methods: bool) -> Result<()> {
    match argument {
        Expr::Pipe(_, pipe) => rewrite_pipe(pipe, has_methods),
        Expr::Chain(_, inner, _) => rewrite_inner_pipe(inner, has_methods),
        _ => Ok(()),
    }
}

/// Turns `set $d …` into `($d = set $d …)`.
fn assign_changed_dictionary(command: &mut CommandNode) -> Result<()> {
    let [Expr::Identifier(_, function), target, rest @ ..] = &command.args[..] else {
        return Ok(());
    };
    let fewest = match function.as_str() {
        "set" => 2,
        "unset" | "merge" | "mergeOverwrite" => 1,
        _ => return Ok(()),
    };
    let variable = match target {
        Expr::Variable(_, name, fields) if fields.is_empty() && rest.len() >= fewest => name,
        Expr::Variable(..) | Expr::Field(..) | Expr::Dot(_) => {
            let message =
                format!("devloop's `{function}` changes only a variable, and takes no pipe");
            let hint = format!("put the dictionary in a variable, and write `{function} $name …`");
            return Err(Error::new(message).hint(hint));
        }
        _ => return Ok(()),
    };
    let assignment = PipeNode {
        pos: command.pos,
        decl: vec![variable.clone()],
        commands: vec![command.clone()],
        is_assign: true,
    };
    command.args = vec![Expr::Pipe(command.pos, assignment)];
    Ok(())
}

/// The call for an expression that ends in a method, as `now.UTC.Year` does.
fn method_call(expression: &Expr) -> Option<CommandNode> {
    let (pos, mut receiver) = (expression.pos(), expression.clone());
    let (Expr::Field(_, fields) | Expr::Variable(_, _, fields) | Expr::Chain(_, _, fields)) =
        &mut receiver
    else {
        return None;
    };
    let first = fields.iter().position(|name| is_method(name))?;
    let names = fields.split_off(first);
    let receiver = match receiver {
        Expr::Field(..) if first == 0 => Expr::Dot(pos),
        Expr::Chain(_, inner, _) if first == 0 => *inner,
        other => other,
    };
    // One call for the whole chain, so that its length adds no depth.
    let names = Expr::String(pos, names.join(".").into());
    let args = vec![Expr::Identifier(pos, CALL_METHOD.into()), names, receiver];
    Some(CommandNode { pos, args })
}

fn in_parentheses(command: CommandNode) -> Expr {
    let pipe = PipeNode {
        pos: command.pos,
        decl: Vec::new(),
        commands: vec![command],
        is_assign: false,
    };
    Expr::Pipe(pipe.pos, pipe)
}
