// `python` under node: node pyodide.mjs PACKAGE EXECUTABLE [ARGUMENT...]
// PACKAGE is the folder of npm's pyodide, and EXECUTABLE is the environment's `python`.
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";

const [home, executable, ...args] = process.argv.slice(2);
const PYODIDES_OWN = ["dev", "lib", "proc"];

function showThisMachinesFiles(files) {
  for (const name of fs.readdirSync("/")) {
    const root = `/${name}`;
    const isFolder = fs.statSync(root, { throwIfNoEntry: false })?.isDirectory();
    if (isFolder && !PYODIDES_OWN.includes(name)) {
      files.mkdirTree(root);
      files.mount(files.filesystems.NODEFS, { root }, root);
    }
  }
}

async function exitCode() {
  const { loadPyodide } = await import(pathToFileURL(path.join(home, "pyodide.mjs")));
  const pyodide = await loadPyodide({
    args,
    env: { ...process.env, PYTHONINSPECT: "" },
    fsInit: showThisMachinesFiles,
    _sysExecutable: executable,
  });
  pyodide.setStdout();
  pyodide.setStderr();
  pyodide.FS.chdir(process.cwd());
  const code = pyodide._module._run_main();
  pyodide._module._Py_FinalizeEx();
  return code;
}

try {
  process.exit(await exitCode());
} catch (error) {
  if (error?.constructor?.name === "ExitStatus") process.exit(error.status);
  console.error(`Pyodide crashed: ${error?.message ?? error}`);
  process.kill(process.pid, "SIGABRT");
}
