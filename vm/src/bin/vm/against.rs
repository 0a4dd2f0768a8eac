//! `--against OPTIONS`: the second of two settings that are compared.

use clap::Parser;
use patchpoint::{Config, Engine};

use crate::engine_options::EngineOptions;
use crate::failure::Failure;

#[derive(Clone)]
pub struct Against {
    pub text: String,
    pub options: EngineOptions,
}

impl Against {
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Parser)]
        #[command(no_binary_name = true, disable_help_flag = true)]
        struct Line {
            #[command(flatten)]
            options: EngineOptions,
        }
        let first_line =
            |error: clap::Error| error.to_string().lines().next().unwrap_or_default().replace("error: ", "");
        Ok(Self {
            text: text.trim().into(),
            options: Line::try_parse_from(text.split_whitespace()).map_err(first_line)?.options,
        })
    }

    /// The second setting, given the first.
    pub fn config(&self, given: &Config) -> Result<Config, Failure> {
        self.options.refuse_sampling()?;
        let config = self.options.apply(given.clone());
        Engine::new(&config).map_err(Failure::usage)?;
        Ok(config)
    }

    pub fn is_about_ssa(&self) -> bool {
        self.text == "--no-ssa"
    }

    /// The names of both settings.
    pub fn sides(&self) -> [&'static str; 2] {
        if self.is_about_ssa() { ["SSA", "no SSA"] } else { ["given", "against"] }
    }

    /// What follows the name of some code in a title.
    pub fn comparison(&self) -> String {
        if self.is_about_ssa() { "with SSA and without".into() } else { format!("as given, against {}", self.text) }
    }
}
