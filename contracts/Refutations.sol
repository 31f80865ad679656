// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Blockhash} from "@openzeppelin/contracts/utils/Blockhash.sol";
import {Memory} from "@openzeppelin/contracts/utils/Memory.sol";
import {RLP} from "@openzeppelin/contracts/utils/RLP.sol";
import {EthereumTrie} from "@polytope-labs/solidity-merkle-trees/src/EthereumTrie.sol";
import {Final, Logs, Receipts, State, Value} from "./Claims.sol";
import {ReceiptHashes} from "./ReceiptHashes.sol";

/// Compares what a claim's trie says about one transaction with what that transaction's block holds.
struct ItemProof {
    /// The claim's block, and then each parent down to the transaction's block.
    bytes[] headers;
    uint64 index;
    /// Nodes of the claim's trie.
    bytes[] claimed;
    /// Whether `actual` are nodes under `transactionsRoot`, or else under `receiptsRoot`.
    bool isOfTransaction;
    bytes[] actual;
}

struct StateProof {
    bytes header;
    /// Which of the claim's values is false.
    uint256 index;
    bytes[] account;
    bytes[] slot;
}

/// Each check is true only if the proof shows the claim false. A proof that shows nothing gives false, or reverts.
library Refutations {
    using ReceiptHashes for *;
    using RLP for *;

    /// A value in a claim's trie. All is zero where the claim has none.
    struct Entry {
        bytes32 blockHash;
        bytes32 transactionHash;
        bytes32 contentHash;
    }

    // Places in a header.
    uint256 private constant PARENT_HASH = 0;
    uint256 private constant STATE_ROOT = 3;
    uint256 private constant TRANSACTIONS_ROOT = 4;
    uint256 private constant RECEIPTS_ROOT = 5;
    uint256 private constant LOGS_BLOOM = 6;
    uint256 private constant NUMBER = 8;
    /// The place of the storage root in an account.
    uint8 private constant STORAGE = 2;

    error WrongHeader();

    function refutesReceipts(Receipts calldata claim, ItemProof calldata proof) internal pure returns (bool) {
        if (proof.headers.length != 1 || proof.index < claim.firstIndex || proof.index > claim.lastIndex) return false;
        Memory.Slice[] memory header = lastHeader(proof, claim.block.hash);
        Entry memory entry = entryOf(proof, claim.root, claim.block.number);
        if (proof.isOfTransaction) return isMisplaced(proof, header, entry);
        bytes memory envelope = itemOf(proof, header[RECEIPTS_ROOT]);
        return entry.contentHash != (envelope.length == 0 ? bytes32(0) : envelope.decode().hash());
    }

    function refutesLogs(Logs calldata claim, ItemProof calldata proof) internal pure returns (bool) {
        // Counted from the claim's block: a header below the range could state any number.
        uint64 number = claim.block.number - uint64(proof.headers.length - 1);
        if (number < claim.fromBlock) return false;
        Memory.Slice[] memory header = lastHeader(proof, claim.block.hash);
        Entry memory entry = entryOf(proof, claim.root, number);
        if (proof.isOfTransaction) return isMisplaced(proof, header, entry);
        bytes memory envelope = itemOf(proof, header[RECEIPTS_ROOT]);
        if (envelope.length == 0) return entry.contentHash != 0;

        ReceiptHashes.Receipt memory receipt = envelope.decode();
        bytes32 matching;
        for (uint256 i = 0; i < receipt.logs.length; i++) {
            ReceiptHashes.Log memory log = receipt.logs[i];
            if (!log.matches(claim.addresses, claim.topics)) continue;
            // An honest signer skips what the blooms rule out. Only a forged block has a log that they lack.
            if (entry.contentHash == 0) return log.isIn(receipt.bloom) && log.isIn(header[LOGS_BLOOM].readBytes());
            matching = matching.append(log);
        }
        return entry.contentHash != matching;
    }

    function refutesState(State calldata claim, StateProof calldata proof) internal pure returns (bool) {
        Value calldata claimed = claim.values[proof.index];
        bytes32 stateRoot = decodeHeader(proof.header, claim.block.hash)[STATE_ROOT].readBytes32();
        bytes memory leaf = valueAt(stateRoot, hashed(abi.encodePacked(claim.account)), proof.account);
        if (leaf.length == 0) return claimed.value != 0;
        uint256 field = leaf.decodeList()[claimed.field].readUint256();
        if (claimed.field != STORAGE) return claimed.value != field;
        bytes memory stored = valueAt(bytes32(field), hashed(abi.encodePacked(claimed.slot)), proof.slot);
        return claimed.value != (stored.length == 0 ? 0 : stored.decodeUint256());
    }

    /// `header` is this chain's at that height. Its number is checked, since on Arbitrum BLOCKHASH counts L1's blocks.
    function refutesFinal(Final calldata claim, bytes calldata header) internal view returns (bool) {
        bytes32 actual = Blockhash.blockHash(claim.block.number);
        return claim.block.chainId == block.chainid && actual != claim.block.hash
            && decodeHeader(header, actual)[NUMBER].readUint256() == claim.block.number;
    }

    function conflict(Final calldata claim, Final calldata other) internal pure returns (bool) {
        return other.block.chainId == claim.block.chainId && other.block.number == claim.block.number
            && other.block.hash != claim.block.hash;
    }

    /// Whether an entry gives another block or transaction than stands at its place.
    function isMisplaced(ItemProof calldata proof, Memory.Slice[] memory header, Entry memory entry)
        private
        pure
        returns (bool)
    {
        if (entry.contentHash == 0) return false;
        return entry.blockHash != keccak256(proof.headers[proof.headers.length - 1])
            || entry.transactionHash != keccak256(itemOf(proof, header[TRANSACTIONS_ROOT]));
    }

    function entryOf(ItemProof calldata proof, bytes32 root, uint64 number) private pure returns (Entry memory entry) {
        bytes memory value = valueAt(root, abi.encodePacked(number, proof.index), proof.claimed);
        if (value.length > 0) entry = abi.decode(value, (Entry));
    }

    function itemOf(ItemProof calldata proof, Memory.Slice root) private pure returns (bytes memory) {
        return valueAt(root.readBytes32(), uint256(proof.index).encode(), proof.actual);
    }

    function lastHeader(ItemProof calldata proof, bytes32 hash) private pure returns (Memory.Slice[] memory) {
        uint256 last = proof.headers.length - 1;
        for (uint256 i = 0; i < last; i++) {
            // Each header's memory is used again for the next, since memory costs more the more of it is used.
            Memory.Pointer free = Memory.getFreeMemoryPointer();
            hash = decodeHeader(proof.headers[i], hash)[PARENT_HASH].readBytes32();
            Memory.unsafeSetFreeMemoryPointer(free);
        }
        return decodeHeader(proof.headers[last], hash);
    }

    function decodeHeader(bytes memory header, bytes32 hash) private pure returns (Memory.Slice[] memory) {
        if (keccak256(header) != hash) revert WrongHeader();
        return header.decodeList();
    }

    /// Empty only if the nodes prove that the key is absent. The library reverts if one on the path is missing.
    function valueAt(bytes32 root, bytes memory key, bytes[] calldata nodes) private pure returns (bytes memory) {
        bytes[] memory keys = new bytes[](1);
        keys[0] = key;
        return EthereumTrie.VerifyProof(root, nodes, keys)[0].value;
    }

    function hashed(bytes memory key) private pure returns (bytes memory) {
        return abi.encodePacked(keccak256(key));
    }
}
