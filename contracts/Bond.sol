// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {Claims, Final, Logs, Receipts, State} from "./Claims.sol";
import {ItemProof, Refutations, StateProof} from "./Refutations.sol";

/// Holds the bonds of those who sign answers, and slashes one whose claim is proven false. It has no administrator.
/// NOT AUDITED.
contract Bond is EIP712("verirpc", "1") {
    using Claims for *;

    struct Record {
        uint256 amount;
        /// Alone may withdraw, so that a thief of the signing key cannot.
        address owner;
        /// Zero unless a withdrawal was requested.
        uint64 withdrawableAt;
        /// It stays set, so no claim can be used twice: the signer needs a new key.
        bool isSlashed;
    }

    /// Twice the 7 days for which verirpc's claims can be challenged.
    uint256 public constant WITHDRAWAL_DELAY = 14 days;
    /// The rest is burnt, so a signer that challenges itself loses nearly as much as if another had.
    uint256 public constant REWARD_PERCENT = 10;

    mapping(address signer => Record) public bonds;

    event Deposited(address indexed signer, address indexed owner, uint256 amount);
    event WithdrawalRequested(address indexed signer, uint64 withdrawableAt);
    event Withdrawn(address indexed signer, uint256 amount);
    event Slashed(address indexed signer, address indexed challenger, bytes32 digest, uint256 amount);

    error CannotDeposit();
    error NotOwner();
    error NotWithdrawable();
    error NoBond();
    error Expired();
    error NotRefuted();

    /// The signer sends it. Further deposits name the same owner.
    function deposit(address owner) external payable {
        Record storage bond = bonds[msg.sender];
        bool isOpen = !bond.isSlashed && bond.withdrawableAt == 0 && (bond.amount == 0 || bond.owner == owner);
        if (!isOpen || owner == address(0) || msg.value == 0) revert CannotDeposit();
        bond.owner = owner;
        bond.amount += msg.value;
        emit Deposited(msg.sender, owner, msg.value);
    }

    function requestWithdrawal(address signer) external {
        Record storage bond = ownedBond(signer);
        bond.withdrawableAt = uint64(block.timestamp + WITHDRAWAL_DELAY);
        emit WithdrawalRequested(signer, bond.withdrawableAt);
    }

    function withdraw(address signer) external {
        Record memory bond = ownedBond(signer);
        if (bond.withdrawableAt == 0 || block.timestamp < bond.withdrawableAt) revert NotWithdrawable();
        delete bonds[signer];
        emit Withdrawn(signer, bond.amount);
        Address.sendValue(payable(msg.sender), bond.amount);
    }

    function challengeReceipts(Receipts calldata claim, bytes calldata signature, ItemProof calldata proof) external {
        slash(claim.hash(), claim.expiry, signature, Refutations.refutesReceipts(claim, proof));
    }

    function challengeLogs(Logs calldata claim, bytes calldata signature, ItemProof calldata proof) external {
        slash(claim.hash(), claim.expiry, signature, Refutations.refutesLogs(claim, proof));
    }

    function challengeState(State calldata claim, bytes calldata signature, StateProof calldata proof) external {
        slash(claim.hash(), claim.expiry, signature, Refutations.refutesState(claim, proof));
    }

    /// For a claim about this chain, while BLOCKHASH or EIP-2935's history contract has the block.
    function challengeFinal(Final calldata claim, bytes calldata signature, bytes calldata header) external {
        slash(claim.hash(), claim.expiry, signature, Refutations.refutesFinal(claim, header));
    }

    /// For any chain: one signer has called two blocks of one height final. `other` may have expired.
    function challengeConflict(
        Final calldata claim,
        bytes calldata signature,
        Final calldata other,
        bytes calldata otherSignature
    ) external {
        bool isSameSigner = signerOf(claim.hash(), signature) == signerOf(other.hash(), otherSignature);
        slash(claim.hash(), claim.expiry, signature, isSameSigner && Refutations.conflict(claim, other));
    }

    function slash(bytes32 claimHash, uint64 expiry, bytes calldata signature, bool isRefuted) private {
        if (!isRefuted) revert NotRefuted();
        if (block.timestamp > expiry) revert Expired();
        address signer = signerOf(claimHash, signature);
        uint256 amount = bonds[signer].amount;
        if (amount == 0) revert NoBond();
        bonds[signer] = Record(0, address(0), 0, true);
        emit Slashed(signer, msg.sender, _hashTypedDataV4(claimHash), amount);
        uint256 reward = amount * REWARD_PERCENT / 100;
        Address.sendValue(payable(address(0)), amount - reward);
        Address.sendValue(payable(msg.sender), reward);
    }

    function signerOf(bytes32 claimHash, bytes calldata signature) private view returns (address) {
        return ECDSA.recoverCalldata(_hashTypedDataV4(claimHash), signature);
    }

    function ownedBond(address signer) private view returns (Record storage bond) {
        bond = bonds[signer];
        if (bond.owner != msg.sender) revert NotOwner();
    }
}
