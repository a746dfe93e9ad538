// Reading the service's result tables.

const ROWS_BETWEEN_PAUSES = 10_000;
// What the service puts before text that a spreadsheet would run as a formula.
const FORMULA_GUARD = /^'(?=[=+\-@\t\r].)/s;

/** `{header, rows}`, all text. It pauses now and then, so that a long table does not freeze the page. */
export async function parseTsv(text) {
  const cells = /(?:"((?:[^"]|"")*)"|([^\t\n]*))(\t|\n|$)/y;
  const rows = [];
  let row = [];
  while (cells.lastIndex < text.length) {
    const [, quoted, plain, end] = cells.exec(text);
    const cell = plain ?? quoted.replaceAll('""', '"');
    row.push(cell.startsWith("'") ? cell.replace(FORMULA_GUARD, "") : cell);
    if (end === "\t") continue;
    rows.push(row);
    row = [];
    if (rows.length % ROWS_BETWEEN_PAUSES === 0) await new Promise((resolve) => setTimeout(resolve));
  }
  return { header: rows.shift(), rows };
}
