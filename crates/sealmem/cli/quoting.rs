//! Users' names and text, made safe for a shell and for a terminal.

use std::borrow::Cow;
use std::path::Path;

/// One word of a printed command, which any POSIX shell reads back as `word`.
pub(crate) fn quoted(word: &str) -> Cow<'_, str> {
    quoted_bytes(word.as_bytes())
}

/// The same for a path, which need not be UTF-8 and must not pass for a flag.
pub(crate) fn quoted_path(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    if bytes.starts_with(b"-") && bytes != b"-" {
        return quoted_path(&Path::new(".").join(path));
    }
    quoted_bytes(bytes).into_owned()
}

/// Quotes `word` for a shell. `shlex` is not used, since it would quote the `=` of every setting
/// and leave control characters raw.
fn quoted_bytes(word: &[u8]) -> Cow<'_, str> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.,:/=+".contains(byte);
    // zsh expands a word that starts with `=`.
    if !word.is_empty() && !word.starts_with(b"=") && word.iter().all(is_plain) {
        return String::from_utf8_lossy(word);
    }
    let mut text = String::from("'");
    for chunk in word.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character == '\'' {
                text.push_str(r"'\''");
            } else if character.is_control() && character != '\n' {
                push_printf(&mut text, character.to_string().as_bytes());
            } else {
                text.push(character);
            }
        }
        if !chunk.invalid().is_empty() {
            push_printf(&mut text, chunk.invalid());
        }
    }
    text.push('\'');
    text.into()
}

/// Leaves the quotes for a `printf` of `bytes`. Not every `sh` has `$'...'`.
fn push_printf(text: &mut String, bytes: &[u8]) {
    let octal: String = bytes.iter().map(|byte| format!(r"\{byte:03o}")).collect();
    text.push_str(&format!(r#"'"$(printf '{octal}')"'"#));
}

/// `text` with each control character but the newline and the tab written out, as in `\u001b`.
/// That is also JSON's escape, so JSON keeps its meaning.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.push_str(&format!(r"\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

#[cfg(all(test, unix))]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_back_any_name_and_the_terminal_sees_no_control_character() {
        let every_byte: Vec<u8> = (1..=255).collect();
        let names: [&[u8]; 6] = [
            b"",
            b"a=b",
            b"$(echo no) `echo no` it's *",
            b"line\n",
            "é\u{9b}".as_bytes(),
            &every_byte,
        ];
        for name in names {
            let word = quoted_path(Path::new(OsStr::from_bytes(name)));
            assert_eq!(printable(&word), word);
            let echoed = Command::new("sh").arg("-c").arg(format!("printf %s {word}")).output();
            assert_eq!(echoed.unwrap().stdout, name);
        }
    }

    #[test]
    fn a_path_does_not_pass_for_a_flag() {
        assert_eq!(quoted_path(Path::new("--force")), "./--force");
        assert_eq!(quoted_path(Path::new("-")), "-");
    }
}
