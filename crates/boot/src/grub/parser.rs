//! The structure of a GRUB script.

use std::iter::Peekable;
use std::rc::Rc;

use anyhow::anyhow;

use super::lexer::{self, SyntaxError, Token, Word};

/// Keeps a script from overflowing this program's stack.
const MAX_DEPTH: usize = 128;
/// Stands for the end of the script among the keywords that can close a block.
const END_OF_SCRIPT: &str = "";
/// The keywords that continue or close a construct, and so cannot start a command.
const INNER_KEYWORDS: [&str; 6] = ["then", "elif", "else", "fi", "do", "done"];

/// A sequence of commands. It is shared, since functions and menu items keep theirs for later.
pub type Block = Rc<[Command]>;

#[derive(Debug)]
pub enum Command {
    /// A command's words, and for `menuentry`, `submenu` and `function` the block that follows.
    Simple {
        words: Vec<Word>,
        body: Option<Block>,
    },
    If {
        branches: Vec<Branch>,
        otherwise: Block,
    },
    For {
        variable: String,
        values: Vec<Word>,
        body: Block,
    },
    While {
        condition: Block,
        body: Block,
    },
    Until {
        condition: Block,
        body: Block,
    },
}

/// An `if` or an `elif`.
#[derive(Debug)]
pub struct Branch {
    pub condition: Block,
    pub body: Block,
}

/// The commands of `script`. An error names the line.
pub fn parse(script: &str) -> anyhow::Result<Block> {
    parse_commands(script).map_err(|SyntaxError { offset, problem }| {
        let line_number = script[..offset].matches('\n').count() + 1;
        anyhow!("line {line_number}: {problem}")
    })
}

fn parse_commands(script: &str) -> Result<Block, SyntaxError> {
    let tokens = lexer::tokenize(script)?.into_iter().peekable();
    let mut parser = Parser { script, tokens, command_start: 0, depth: 0 };
    parser.block_until(END_OF_SCRIPT)
}

struct Parser<'a> {
    script: &'a str,
    tokens: Peekable<std::vec::IntoIter<Token>>,
    /// The offset of the latest command, which is where errors are reported.
    command_start: usize,
    /// How many blocks are open.
    depth: usize,
}

/// A block, and the keyword that closed it.
struct ClosedBlock<'a> {
    commands: Block,
    closer: &'a str,
}

impl<'a> Parser<'a> {
    fn error(&self, problem: &'static str) -> SyntaxError {
        SyntaxError { offset: self.command_start, problem }
    }

    /// Reads the commands before `closer`, and `closer` itself.
    fn block_until(&mut self, closer: &str) -> Result<Block, SyntaxError> {
        Ok(self.block_until_any(&[closer])?.commands)
    }

    fn block_until_any(&mut self, closers: &[&str]) -> Result<ClosedBlock<'a>, SyntaxError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error("blocks are nested more than 128 deep"));
        }
        let mut commands = Vec::new();
        loop {
            let token = self.tokens.next();
            // A keyword counts only as it is written, without quotes.
            let text = match &token {
                Some(Token::Separator) => continue,
                Some(Token::Word(word)) => word.source(self.script),
                Some(Token::OpenBrace) => "{",
                Some(Token::CloseBrace) => "}",
                None => END_OF_SCRIPT,
            };
            if closers.contains(&text) {
                self.depth -= 1;
                return Ok(ClosedBlock { commands: commands.into(), closer: text });
            }
            match token {
                Some(Token::Word(first)) => commands.push(self.command(first)?),
                Some(_) => return Err(self.misplaced()),
                None => return Err(self.error("the file ends inside a block")),
            }
        }
    }

    fn misplaced(&self) -> SyntaxError {
        self.error("a keyword or brace is out of place")
    }

    /// Reads the rest of the command that starts with `first`.
    fn command(&mut self, first: Word) -> Result<Command, SyntaxError> {
        self.command_start = first.span.start;
        match first.source(self.script) {
            "if" => self.if_command(),
            "for" => self.for_command(),
            "while" => {
                let condition = self.block_until("do")?;
                Ok(Command::While { condition, body: self.block_until("done")? })
            }
            "until" => {
                let condition = self.block_until("do")?;
                Ok(Command::Until { condition, body: self.block_until("done")? })
            }
            keyword if INNER_KEYWORDS.contains(&keyword) => Err(self.misplaced()),
            _ => self.simple_command(first),
        }
    }

    /// Reads words up to the next separator or brace.
    fn words(&mut self) -> Vec<Word> {
        let is_word = |token: &Token| token.as_word().is_some();
        let mut words = Vec::new();
        while let Some(Token::Word(word)) = self.tokens.next_if(is_word) {
            words.push(word);
        }
        words
    }

    fn simple_command(&mut self, first: Word) -> Result<Command, SyntaxError> {
        let expects_body =
            matches!(first.source(self.script), "function" | "menuentry" | "submenu");
        let mut words = vec![first];
        words.extend(self.words());
        if expects_body {
            // The brace may be on a later line.
            while self.tokens.next_if_eq(&Token::Separator).is_some() {}
        }
        let body = match self.tokens.next_if_eq(&Token::OpenBrace) {
            Some(_) => Some(self.block_until("}")?),
            None => None,
        };
        Ok(Command::Simple { words, body })
    }

    fn if_command(&mut self) -> Result<Command, SyntaxError> {
        let mut branches = Vec::new();
        loop {
            let condition = self.block_until("then")?;
            let body = self.block_until_any(&["elif", "else", "fi"])?;
            branches.push(Branch { condition, body: body.commands });
            let otherwise = match body.closer {
                "elif" => continue,
                "else" => self.block_until("fi")?,
                _ => Block::default(),
            };
            return Ok(Command::If { branches, otherwise });
        }
    }

    fn for_command(&mut self) -> Result<Command, SyntaxError> {
        let words = self.words();
        match words.as_slice() {
            [name, keyword, values @ ..] if keyword.source(self.script) == "in" => {
                // This passes over the separator before `do`.
                self.block_until("do")?;
                Ok(Command::For {
                    variable: name.source(self.script).to_owned(),
                    values: values.to_vec(),
                    body: self.block_until("done")?,
                })
            }
            _ => Err(self.error("a loop must read `for NAME in …`")),
        }
    }
}
