//! The client's side of the Debug Adapter Protocol and of Node's inspector, as far as a breakpoint.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::support::{eventually_some, patience};

fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(patience())).unwrap();
    stream
}

struct Dap {
    stream: BufReader<TcpStream>,
    sequence: u64,
    unread: Vec<Value>,
}

impl Dap {
    fn send(&mut self, command: &str, arguments: Value) {
        self.sequence += 1;
        let request = json!({"seq": self.sequence, "type": "request", "command": command, "arguments": arguments});
        let text = request.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{text}", text.len());
        self.stream.get_mut().write_all(framed.as_bytes()).unwrap();
    }

    /// The body of the message whose `field` is `name`.
    fn wait_for(&mut self, field: &str, name: &str) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(|it| it[field] == name) {
                return self.unread.remove(index)["body"].take();
            }
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                let read = self.stream.read_line(&mut head);
                assert!(read.is_ok_and(|it| it > 0), "no {name}: {:?}", self.unread);
            }
            let length = head.trim().trim_start_matches("Content-Length: ");
            let mut body = vec![0; length.parse().unwrap()];
            self.stream.read_exact(&mut body).unwrap();
            let message: Value = serde_json::from_slice(&body).unwrap();
            assert_ne!(message["success"], false, "{message}");
            self.unread.push(message);
        }
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Value {
        self.send(command, arguments);
        self.wait_for("command", command)
    }
}

/// Attaches as VS Code does with this entry of launch.json, and stops at the line. Gives `count` there.
pub fn count_by_dap(entry: &Value, file: &str, line: u32) -> String {
    let at = entry.get("connect").unwrap_or(entry);
    let address = format!("{}:{}", at["host"].as_str().unwrap(), at["port"]);
    let mut client = Dap {
        stream: BufReader::new(connect(&address)),
        sequence: 0,
        unread: Vec::new(),
    };
    let own = json!({"adapterID": entry["type"], "pathFormat": "path", "linesStartAt1": true, "columnsStartAt1": true});
    client.ask("initialize", own);
    client.send("attach", entry.clone());
    client.wait_for("event", "initialized");
    let breakpoint = json!({"source": {"path": file}, "breakpoints": [{"line": line}]});
    let set = client.ask("setBreakpoints", breakpoint);
    assert_eq!(set["breakpoints"][0]["verified"], true, "{set}");
    client.ask("configurationDone", json!({}));
    let stopped = client.wait_for("event", "stopped");
    assert_eq!(stopped["reason"], "breakpoint");
    let stack = client.ask("stackTrace", json!({"threadId": stopped["threadId"]}));
    let frame = &stack["stackFrames"][0];
    assert_eq!(
        (&frame["source"]["path"], &frame["line"]),
        (&json!(file), &json!(line))
    );
    let question = json!({"expression": "count", "frameId": frame["id"], "context": "watch"});
    let answer = client.ask("evaluate", question);
    answer["result"].as_str().unwrap().to_owned()
}

/// The same for Node, whose lines count from zero.
pub fn count_by_inspector(address: &str, url: &str, line: u32) -> String {
    let socket_url = eventually_some("the inspector's list", || {
        let mut stream = connect(address);
        write!(stream, "GET /json HTTP/1.1\r\nHost: {address}\r\n\r\n").ok()?;
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        let found = lines.find(|line| line.contains("webSocketDebuggerUrl"))?;
        Some(found.split('"').nth(3)?.to_owned())
    });
    let (mut socket, _) = tungstenite::client(socket_url, connect(address)).unwrap();
    let mut ask = |method: &str, params: Value, answer: &str| {
        let request = json!({"id": 1, "method": method, "params": params});
        socket.send(Message::text(request.to_string())).unwrap();
        loop {
            let message: Value =
                serde_json::from_slice(&socket.read().unwrap().into_data()).unwrap();
            if let Some(found) = message.pointer(answer) {
                return found.clone();
            }
        }
    };
    ask("Debugger.enable", json!({}), "/result");
    let breakpoint = json!({"url": url, "lineNumber": line - 1});
    let frame = ask(
        "Debugger.setBreakpointByUrl",
        breakpoint,
        "/params/callFrames/0",
    );
    let question = json!({"callFrameId": frame["callFrameId"], "expression": "count"});
    ask(
        "Debugger.evaluateOnCallFrame",
        question,
        "/result/result/value",
    )
    .to_string()
}
