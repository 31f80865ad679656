// The package is held at 1.5, which has no types, because 1.6 crashes Node.js 20 as it loads.
declare module 'fs-native-extensions' {
  export function tryLock(fd: number): boolean
}
