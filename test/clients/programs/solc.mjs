#!/usr/bin/env node
// The two commands that forge gives a compiler, answered by the solc package, so that forge downloads none.
import { text } from 'node:stream/consumers'
import solc from 'solc'

console.log(process.argv.includes('--version') ? `Version: ${solc.version()}` : solc.compile(await text(process.stdin)))
