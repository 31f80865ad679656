// Prints the bond contract's creation code, or with --abi its interface.
import { compileBond } from './compile-bond.ts'

const { abi, bytecode } = compileBond()
console.log(process.argv.includes('--abi') ? JSON.stringify(abi) : bytecode)
