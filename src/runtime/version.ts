/** That of package.json, which a page cannot read. A test holds the two together. */
export const VERSION = '0.1.0'
