//! The structure of a GRUB script.

use std::iter::Peekable;
use std::rc::Rc;

use anyhow::anyhow;

use super::lexer::{SyntaxError, Token, Word, tokens};

const MAX_DEPTH: usize = 128;

pub type Block = Rc<[Command]>;

#[derive(Debug)]
pub enum Command {
    /// A command's words, and for `menuentry`, `submenu` and `function` the block that follows.
    Simple(Vec<Word>, Option<Block>),
    /// Each condition with its branch, then the `else` branch.
    If(Vec<(Block, Block)>, Block),
    For(String, Vec<Word>, Block),
    /// Repeats while the condition's result is the given one.
    While(bool, Block, Block),
}

pub fn parse(script: &str) -> anyhow::Result<Block> {
    let parsed = tokens(script).and_then(|tokens| {
        let mut parser = Parser { script, tokens: tokens.into_iter().peekable(), at: 0, depth: 0 };
        parser.block(&[""]).map(|(block, _)| block)
    });
    parsed.map_err(|SyntaxError(at, problem)| {
        anyhow!("line {}: {problem}", script[..at].matches('\n').count() + 1)
    })
}

struct Parser<'a> {
    script: &'a str,
    tokens: Peekable<std::vec::IntoIter<Token>>,
    /// Where the latest command began.
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn fail<T>(&self, problem: &'static str) -> Result<T, SyntaxError> {
        Err(SyntaxError(self.at, problem))
    }

    /// Commands up to one of `closers`, which is returned too. `""` is the end of the script.
    fn block(&mut self, closers: &[&str]) -> Result<(Block, &'a str), SyntaxError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.fail("blocks are nested more than 128 deep");
        }
        let mut commands = Vec::new();
        loop {
            let (text, word) = match self.tokens.next() {
                Some(Token::End) => continue,
                Some(Token::Word(word)) => (&self.script[word.span.clone()], Some(word)),
                Some(Token::Open) => ("{", None),
                Some(Token::Close) => ("}", None),
                None => ("", None),
            };
            if closers.contains(&text) {
                self.depth -= 1;
                return Ok((commands.into(), text));
            }
            self.at = word.as_ref().map_or(self.at, |word| word.span.start);
            commands.push(match (text, word) {
                ("", _) => return self.fail("the file ends inside a block"),
                ("then" | "elif" | "else" | "fi" | "do" | "done", _) | (_, None) => {
                    return self.fail("a keyword or brace is out of place");
                }
                ("if", _) => self.conditional()?,
                ("while" | "until", _) => {
                    let condition = self.block(&["do"])?.0;
                    Command::While(text == "while", condition, self.block(&["done"])?.0)
                }
                ("for", _) => self.for_loop()?,
                (_, Some(first)) => self.simple(first, text)?,
            });
        }
    }

    fn words(&mut self) -> Vec<Word> {
        let mut words = Vec::new();
        while let Some(Token::Word(word)) = self.tokens.next_if(|it| matches!(it, Token::Word(_))) {
            words.push(word);
        }
        words
    }

    fn simple(&mut self, first: Word, name: &str) -> Result<Command, SyntaxError> {
        let words = std::iter::once(first).chain(self.words()).collect();
        if matches!(name, "function" | "menuentry" | "submenu") {
            while self.tokens.next_if_eq(&Token::End).is_some() {}
        }
        let body = self.tokens.next_if_eq(&Token::Open).map(|_| self.block(&["}"])).transpose()?;
        Ok(Command::Simple(words, body.map(|(block, _)| block)))
    }

    fn conditional(&mut self) -> Result<Command, SyntaxError> {
        let mut branches = Vec::new();
        loop {
            let condition = self.block(&["then"])?.0;
            let (branch, closer) = self.block(&["elif", "else", "fi"])?;
            branches.push((condition, branch));
            match closer {
                "elif" => {}
                "else" => return Ok(Command::If(branches, self.block(&["fi"])?.0)),
                _ => return Ok(Command::If(branches, Block::default())),
            }
        }
    }

    fn for_loop(&mut self) -> Result<Command, SyntaxError> {
        let words = self.words();
        let text = |word: &Word| &self.script[word.span.clone()];
        let (name, values) = match &words[..] {
            [name, keyword, values @ ..] if text(keyword) == "in" => (text(name), values),
            _ => return self.fail("a loop must read `for NAME in …`"),
        };
        self.block(&["do"])?;
        Ok(Command::For(name.to_owned(), values.to_vec(), self.block(&["done"])?.0))
    }
}
