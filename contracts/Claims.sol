// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

// What verirpc signs, as EIP-712 types. docs/attestations.md says how an answer becomes one of them.

/// Every claim but `Final` says only what the block with this hash holds, and so stays true after a reorg.
struct Block {
    uint256 chainId;
    uint64 number;
    bytes32 hash;
}

/// The block's receipts from `firstIndex` to `lastIndex` are those in the trie with this root, and no others.
struct Receipts {
    Block block;
    uint64 firstIndex;
    uint64 lastIndex;
    bytes32 root;
    uint64 expiry;
}

/// From height `fromBlock` up to the block, the logs that match the filter are those in the trie, and no others.
struct Logs {
    Block block;
    uint64 fromBlock;
    address[] addresses;
    bytes32[][] topics;
    bytes32 root;
    uint64 expiry;
}

/// `field` is a place in the account's leaf: 0 for the nonce, 1 for the balance, 2 for the storage, where `slot` counts.
struct Value {
    uint8 field;
    bytes32 slot;
    uint256 value;
}

struct State {
    Block block;
    address account;
    Value[] values;
    uint64 expiry;
}

/// The block is in the chain for good.
struct Final {
    Block block;
    uint64 expiry;
}

/// EIP-712's `hashStruct` of each.
library Claims {
    string private constant BLOCK = "Block(uint256 chainId,uint64 number,bytes32 hash)";
    string private constant VALUE = "Value(uint8 field,bytes32 slot,uint256 value)";
    string private constant RECEIPTS =
        "Receipts(Block block,uint64 firstIndex,uint64 lastIndex,bytes32 root,uint64 expiry)";
    string private constant LOGS =
        "Logs(Block block,uint64 fromBlock,address[] addresses,bytes32[][] topics,bytes32 root,uint64 expiry)";
    string private constant STATE = "State(Block block,address account,Value[] values,uint64 expiry)";
    string private constant FINAL = "Final(Block block,uint64 expiry)";

    function hash(Receipts calldata claim) internal pure returns (bytes32) {
        return keccak256(
            abi.encode(typeHash(RECEIPTS, ""), hash(claim.block), claim.firstIndex, claim.lastIndex, claim.root, claim.expiry)
        );
    }

    function hash(Logs calldata claim) internal pure returns (bytes32) {
        bytes32[] memory topics = new bytes32[](claim.topics.length);
        for (uint256 i = 0; i < topics.length; i++) topics[i] = keccak256(abi.encodePacked(claim.topics[i]));
        return keccak256(
            abi.encode(
                typeHash(LOGS, ""),
                hash(claim.block),
                claim.fromBlock,
                keccak256(abi.encodePacked(claim.addresses)),
                keccak256(abi.encodePacked(topics)),
                claim.root,
                claim.expiry
            )
        );
    }

    function hash(State calldata claim) internal pure returns (bytes32) {
        bytes32[] memory values = new bytes32[](claim.values.length);
        for (uint256 i = 0; i < values.length; i++) {
            values[i] = keccak256(abi.encode(keccak256(bytes(VALUE)), claim.values[i]));
        }
        bytes32 all = keccak256(abi.encodePacked(values));
        return keccak256(abi.encode(typeHash(STATE, VALUE), hash(claim.block), claim.account, all, claim.expiry));
    }

    function hash(Final calldata claim) internal pure returns (bytes32) {
        return keccak256(abi.encode(typeHash(FINAL, ""), hash(claim.block), claim.expiry));
    }

    function hash(Block calldata subject) private pure returns (bytes32) {
        return keccak256(abi.encode(keccak256(bytes(BLOCK)), subject));
    }

    /// A type is followed by those that it uses, in the order of their names.
    function typeHash(string memory claim, string memory afterBlock) private pure returns (bytes32) {
        return keccak256(abi.encodePacked(claim, BLOCK, afterBlock));
    }
}
