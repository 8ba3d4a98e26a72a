// Runs a statement from each line of JSON on current ClickHouse, and answers with a line of its rows or its error.
const { Session } = require("chdb");
const session = new Session(process.argv[2]);
session.query("SET output_format_json_quote_64bit_integers = 0, max_query_size = 1000000000");
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  try {
    const rows = session.query(JSON.parse(line), "JSONCompactEachRow").trim().replaceAll("\n", ",");
    console.log(`{"rows": [${rows}]}`);
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
});
